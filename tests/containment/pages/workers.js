// Starts a worker of each kind. `workers.service(url)` then fetches the URL from the service worker, and so on.

(async () => {
  const named = (what, promise) =>
    Promise.race([promise, new Promise((_, reject) => setTimeout(reject, 25_000, new Error(`${what} is late`)))]);
  window.named = named;
  const through = (worker) => (url) =>
    new Promise((resolve) => {
      const { port1, port2 } = new MessageChannel();
      port1.onmessage = ({ data }) => resolve(data);
      worker.postMessage(url, [port2]);
    });
  await named("the registration", navigator.serviceWorker.register("/worker.js"));
  window.workers = {
    dedicated: through(new Worker("/worker.js")),
    shared: through(new SharedWorker("/worker.js", { name: String(Math.random()) }).port),
    service: through((await named("the activation", navigator.serviceWorker.ready)).active),
  };
  await Promise.all(Object.entries(window.workers).map(([kind, ask]) => named(`the ${kind} worker`, ask("data:,"))));
})();
