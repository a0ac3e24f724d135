/**
 * Returns once Chrome's cookie jar has all that this document has assigned to `document.cookie`. An assignment does not
 * wait for the jar, but a read that follows one does.
 */
function deliverCookies() {
  try {
    void document.cookie;
  } catch {
    // A sandboxed or `data:` document has no cookies.
  }
}
