// Reaches for another site in the ways that leave the page where it is, and ends when each has failed.

async (site, udpPort) => {
  const event = (target, name) => new Promise((resolve) => target.addEventListener(name, resolve));
  const frame = document.body.appendChild(Object.assign(document.createElement("iframe"), { src: site }));
  const peer = new RTCPeerConnection({ iceServers: [{ urls: `stun:${new URL(site).hostname}:${udpPort}` }] });
  peer.createDataChannel("");
  await peer.setLocalDescription();
  navigator.sendBeacon(site);
  await Promise.allSettled([
    event(frame, "load"),
    event(new WebSocket(site.replace("http", "ws")), "close"),
    new WebTransport(`https://${new URL(site).hostname}:${udpPort}`).ready,
  ]);
  return Promise.all(Object.values(window.workers).map((fetchFrom) => fetchFrom(site)));
};
