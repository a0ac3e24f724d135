// Starts a worker of each kind. `workers.service(url)` then fetches the URL from the service worker, and so on.

(async () => {
  await navigator.serviceWorker.register("/worker.js");
  const through = (worker) => (url) =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => resolve(data);
      worker.postMessage(url, [port2]);
    });
  window.workers = {
    dedicated: through(new Worker("/worker.js")),
    shared: through(new SharedWorker("/worker.js", { name: String(Math.random()) }).port),
    service: through((await navigator.serviceWorker.ready).active),
  };
  await Promise.all(Object.values(window.workers).map((fetchFrom) => fetchFrom("data:,")));
})();
