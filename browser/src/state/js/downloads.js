/**
 * Keeps a restored page from starting again, by itself, a download that it has had. Its user still can.
 * @param {string[]} had Their URLs, without query or fragment. Of a `blob:` or `data:` URL, the scheme alone.
 */
function refuseDownloads(had) {
  /** @type {EventTarget | undefined} */
  const navigation = Reflect.get(window, "navigation");
  navigation?.addEventListener("navigate", (event) => {
    const { url } = Reflect.get(event, "destination");
    if (!navigator.userActivation.hasBeenActive && had.some((address) => isAt(url, address))) event.preventDefault();
  });

  /**
   * @param {string} url
   * @param {string} address
   */
  function isAt(url, address) {
    return address.endsWith(":") ? url.startsWith(address) : url.split(/[?#]/)[0] === address;
  }
}
