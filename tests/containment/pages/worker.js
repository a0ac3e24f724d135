// Fetches each URL that it is sent, and answers on the port that came with it. It serves as a worker of any kind.

function obey({ data, ports }) {
  fetch(data).then(
    () => ports[0].postMessage("fetched"),
    () => ports[0].postMessage("failed"),
  );
}

self.onmessage = obey;
self.onconnect = ({ ports }) => (ports[0].onmessage = obey);
