Object.assign(globalThis, {
  droverHelpers: {
    title: () => document.title,
    stopTimers() {
      for (let id = setTimeout(() => {}); id > 0; id--) clearTimeout(id);
    },
  },
});
