// What a person could not see or tap on the page, or in its open dialog.
(frames) => {
  const slider = document.querySelector("#slider");
  const faults = new Set();
  const controls = "button, a, select, input, summary";
  // Less than any phone has: there cards may be small. On the smallest phones long texts may scroll.
  const tiny = Math.max(innerWidth, innerHeight) < 550;
  const roomy = innerWidth * innerHeight > 205_000;
  const shown = (part) => part.checkVisibility({ opacityProperty: true, visibilityProperty: true });
  const name = (part) => part.id || part.dataset.card || part.textContent.trim().slice(0, 20) || part.tagName;

  function check(part) {
    const fault = (text) => faults.add(`${name(part)} ${text}`);
    // The side panel, a report and a sheet are meant to scroll. The table is not.
    if (scrollY) scrollTo(0, 0);
    if (part.closest("aside, .sheet") || !document.querySelector("#felt")) part.scrollIntoView({ block: "center" });
    const { left, top, width, height } = part.getBoundingClientRect();
    if (left < 0 || top < 0 || left + width > innerWidth + 0.5 || top + height > innerHeight + 0.5) return fault("is off the screen");
    const owner = part.closest(".seat") ?? part; // A seat's button lies over all of it.
    const [dx, dy] = [Math.min(6, width / 4), Math.min(6, height / 4)];
    const corners = [dx, width - dx].flatMap((x) => [[x, dy], [x, height - dy]]);
    for (const [x, y] of [[width / 2, height / 2], ...(part.matches(".chip") ? [] : corners)]) {
      const hit = document.elementFromPoint(left + x, top + y);
      if (!owner.contains(hit)) return fault(`is under ${hit && name(hit)}`);
    }
    if (part.matches(controls) && Math.min(width, height) < 43.9) fault("is too small to tap");
    if (part.matches("[data-card]") && width < (tiny ? 14 : 21)) fault("is too small to read");
    if (part.matches("#hand [role=button]") && width < 43.9 && !tiny) fault("is too small to tap");
    if (part.matches("#status, .sheet, .score") && part.scrollWidth > part.clientWidth + 1) fault("is too wide");
    if (part.matches("#status, #result .sheet") && roomy && part.scrollHeight > part.clientHeight + 1) fault("is cut");
  }

  for (const frame of frames) {
    if (frame !== null) Object.assign(slider, { value: frame }).dispatchEvent(new Event("input"));
    for (const animation of document.getAnimations()) if (animation instanceof CSSTransition) animation.finish();
    if (document.documentElement.scrollWidth > innerWidth) faults.add("the page is too wide");
    const parts = `${controls}, :is(#hand, #middle) .card, h1, .held .chip, .score, #status, .sheet, #menu-warning, #beliefs p`;
    for (const part of (document.querySelector("dialog[open]") ?? document).querySelectorAll(parts)) {
      if (shown(part) && !part.matches("#log li + li *")) check(part);
    }
  }
  return [...faults];
};
