// Reaches for another site in the ways that leave the page where it is, and ends when each has failed.

async (site, udpPort) => {
  const event = (target, name) => new Promise((resolve) => target.addEventListener(name, resolve));
  const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { src: site }));
  // Before the first `await`, during which the frame may load.
  const loaded = event(frame, "load");
  const peer = new RTCPeerConnection({ iceServers: [{ urls: `stun:${new URL(site).hostname}:${udpPort}` }] });
  peer.createDataChannel("");
  await window.named("the offer", peer.setLocalDescription());
  navigator.sendBeacon(site);
  const transport = new WebTransport(`https://${new URL(site).hostname}:${udpPort}`);
  await Promise.all([
    window.named("the frame", loaded),
    window.named("the WebSocket", event(new WebSocket(site.replace("http", "ws")), "close")),
    window.named("the WebTransport", Promise.allSettled([transport.ready])),
  ]);
  return Promise.all(Object.entries(window.workers).map(([kind, ask]) => window.named(kind, ask(site))));
};
