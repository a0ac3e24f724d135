const finished = (request) =>
  new Promise((resolve, reject) => {
    request.onsuccess = request.oncomplete = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
const hex = (buffer) => Array.from(new Uint8Array(buffer), (byte) => byte.toString(16).padStart(2, "0")).join("");
const sha = async (blob) => hex(await crypto.subtle.digest("SHA-256", await blob.arrayBuffer()));

window.fillDatabases = async () => {
  const key = await crypto.subtle.generateKey({ name: "HMAC", hash: "SHA-256" }, false, ["sign"]);
  const bytes = new Uint8Array(2 << 20);
  for (let at = 0; at < bytes.length; at += 65536) crypto.getRandomValues(bytes.subarray(at, at + 65536));

  const opening = indexedDB.open("app", 7);
  opening.onupgradeneeded = () =>
    opening.result.createObjectStore("things", { keyPath: "id" }).createIndex("byName", "name", { unique: true });
  const writing = (await finished(opening)).transaction("things", "readwrite");
  const thing = { id: 1, name: "one", map: new Map([[1, "a"]]), date: new Date(86400000), key };
  writing.objectStore("things").put({ ...thing, blob: new Blob([bytes], { type: "x/y" }) });
  await finished(writing);
  await finished(indexedDB.open("bare", 3));

  const folder = await (await navigator.storage.getDirectory()).getDirectoryHandle("notes", { create: true });
  const file = await (await folder.getFileHandle("a.txt", { create: true })).createWritable();
  await file.write("in OPFS");
  await file.close();
  await (await caches.open("shelf")).put("/kept", new Response("in the cache"));
};

window.readDatabases = async () => {
  const store = (await finished(indexedDB.open("app"))).transaction("things").objectStore("things");
  const index = store.index("byName");
  const { map, date, blob, key } = await finished(index.get("one"));
  const folder = await (await navigator.storage.getDirectory()).getDirectoryHandle("notes");
  return {
    databases: (await indexedDB.databases()).map(({ name, version }) => `${name} ${version}`).sort(),
    schema: [store.keyPath, index.keyPath, index.unique],
    values: [map.get(1), date.toISOString(), blob.type, blob.size, key.extractable],
    blob: await sha(blob),
    signature: hex(await crypto.subtle.sign("HMAC", key, new Uint8Array(8))),
    file: await (await (await folder.getFileHandle("a.txt")).getFile()).text(),
    cached: await (await caches.match("/kept")).text(),
  };
};
