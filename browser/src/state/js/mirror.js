/**
 * @typedef {[number, number]} StorageDigest The sum of the hashes of an area's items.
 * @typedef {object} StorageDelta
 * @property {StorageDigest} digest
 * @property {boolean} whole `set` is the whole area, not a change to it.
 * @property {boolean} news The area changed since this document last read it.
 * @property {[string, string][]} set
 * @property {string[]} removed
 */

/** Tells how one storage area differs from the worker's copy, without sending what both have. */
class StorageMirror {
  /** @type {Map<string, {value: string, hash: StorageDigest}>} */
  #items = new Map();
  /** @type {StorageDigest} */
  #digest = [0, 0];
  #read = false;
  #name;

  /** @param {"localStorage" | "sessionStorage"} name */
  constructor(name) {
    this.#name = name;
  }

  /**
   * @param {StorageDigest} known The digest of the worker's copy.
   * @returns {StorageDelta | null} Null where this document has no storage.
   */
  read(known) {
    const storage = this.#open();
    if (!storage) return null;
    const matches = () => this.#digest[0] === known[0] && this.#digest[1] === known[1];
    const whole = !matches();
    const { set, removed } = this.#sync(storage);
    const news = !this.#read || set.length + removed.length > 0;
    this.#read = true;
    if (matches()) return { digest: known, whole: false, news, set: [], removed: [] };
    const delta = { digest: this.#digest, whole, news, set, removed };
    return whole ? { ...delta, set: Array.from(this.#items, ([key, item]) => [key, item.value]), removed: [] } : delta;
  }

  /** A sandboxed frame has no storage, and a credentialless one has a throwaway area under its origin's name. */
  #open() {
    try {
      return Reflect.get(window, "credentialless") === true ? null : window[this.#name];
    } catch {
      return null;
    }
  }

  /**
   * Chrome hands out the same string for an unchanged value, so this costs one comparison of pointers an item.
   * @param {Storage} storage
   */
  #sync(storage) {
    /** @type {[string, string][]} */
    const set = [];
    const removed = [];
    for (const [key, item] of this.#items) {
      const value = storage.getItem(key);
      if (value === item.value) continue;
      this.#count(item.hash, -1);
      this.#items.delete(key);
      if (value === null) removed.push(key);
    }
    const length = storage.length;
    for (let index = 0; this.#items.size < length && index < length; index++) {
      const key = storage.key(index) ?? "";
      if (this.#items.has(key)) continue;
      const value = storage.getItem(key) ?? "";
      const hash = StorageMirror.#hash(key, value);
      this.#items.set(key, { value, hash });
      this.#count(hash, 1);
      set.push([key, value]);
    }
    return { set, removed };
  }

  /**
   * @param {StorageDigest} hash
   * @param {1 | -1} sign
   */
  #count(hash, sign) {
    this.#digest = [(this.#digest[0] + sign * hash[0]) | 0, (this.#digest[1] + sign * hash[1]) | 0];
  }

  /**
   * Must agree with `Digest::of` in storage.rs.
   * @param {string} key
   * @param {string} value
   * @returns {StorageDigest}
   */
  static #hash(key, value) {
    let a = key.length + 1;
    let b = value.length + 1;
    for (const text of [key, value, "\0\0"]) {
      for (let index = 0; index < text.length; index++) {
        const unit = text.charCodeAt(index);
        a = Math.imul(a ^ unit, 0x2c1b3c6d);
        a ^= a >>> 15;
        b = Math.imul(b ^ unit, 0x297a2d39);
        b ^= b >>> 13;
      }
    }
    return [a, b];
  }
}
