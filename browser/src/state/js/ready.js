/**
 * Waits for the page to load, but not for long once only its images and the like are left.
 * @param {number} graceMs
 * @returns {Promise<number>} The HTTP status of the page.
 */
async function pageReady(graceMs) {
  await new Promise((resolve) => {
    const check = () => {
      if (document.readyState !== "loading") setTimeout(resolve, graceMs);
    };
    // The page's own `load` handlers come first.
    addEventListener("pageshow", () => setTimeout(resolve));
    if (document.readyState === "complete") resolve(undefined);
    document.addEventListener("DOMContentLoaded", check);
    check();
  });
  const [entry] = performance.getEntriesByType("navigation");
  return entry instanceof PerformanceNavigationTiming ? entry.responseStatus : 0;
}
