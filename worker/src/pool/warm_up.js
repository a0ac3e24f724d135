// Draws text and controls once, so that a session's first page finds the fonts loaded and the compositor running.
(async () => {
  document.body.innerHTML = "<h1>a</h1><p>a<input><button>a</button>";
  await new Promise(requestAnimationFrame);
  await new Promise(requestAnimationFrame);
  document.body.replaceChildren();
})();
