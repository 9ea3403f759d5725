// Stepping through a game. __init__.py joins this to the table's scripts.

import { cardElement, chipsOf, drawScene, labelCards, markMover, say, setTable } from "./board.js";
import { byId, element, withChips } from "./cards.js";
import { drawResult, showPiles } from "./scores.js";

const game = JSON.parse(byId("game").textContent);
const { frames } = game;
const highestCost = Math.max(...frames.map((frame) => frame.cost));
const judged = frames.some((frame) => frame.verdict);
let at = 0;

/** `follow` is false for a click in the list of moves, which must stay still under the pointer. */
function show(index, follow = true) {
  moveButtons[at].removeAttribute("aria-current");
  at = Math.min(Math.max(index, 0), frames.length - 1);
  const frame = frames[at];
  drawScene(game, frame.scene, 0);
  markMover(frame.mover);
  labelCards(frame.labels, frame.best);
  document.querySelector(".chosen")?.classList.remove("chosen");
  cardElement(frame.chosen)?.classList.add("chosen");
  byId("hand").dataset.owner = frame.scene.hand.length ? `${game.names[frame.holder]}'s hand` : "";
  byId("hand").setAttribute("aria-label", byId("hand").dataset.owner);
  const mark = frame.cost ? [" ", costMark(frame.cost)] : [];
  const verdict = judged ? [element("small", "", ...withChips(frame.verdict))] : [];
  say(frame.caption, "", ...mark, ...verdict);
  drawResult(frame.result);
  drawRemarks(frame);

  byId("slider").value = at;
  // A disabled button would lose the focus.
  byId("back").setAttribute("aria-disabled", at === 0);
  byId("next").setAttribute("aria-disabled", at === frames.length - 1);
  moveButtons[at].setAttribute("aria-current", "step");
  if (follow && !byId("moves").matches(":hover")) {
    byId("moves").scrollTop = moveButtons[at].offsetTop - byId("moves").clientHeight / 2;
  }
  history.replaceState(null, "", `#${placeOf(at)}`);
}

function drawRemarks({ title, beliefs, stockOrder, bottom }) {
  byId("about").textContent = title;
  byId("beliefs").replaceChildren(...beliefs.map((text) => element("p", "", ...withChips(text))));
  let stock = [];
  if (stockOrder?.length) stock = ["The stock, top first: ", ...chipsOf(stockOrder)];
  else if (bottom) stock = ["The stock ends with ", ...chipsOf([bottom])];
  byId("stock-order").replaceChildren(...stock);
}

function costMark(cost) {
  const mark = element("b", "cost", `−${cost.toFixed(1)}`);
  mark.style.setProperty("--share", cost / highestCost);
  return mark;
}

/** A move's number, or for the end of a deal the number of its last move with "end". */
const placeOf = (index) => String(frames[index].move ?? `${frames[index - 1]?.move ?? 0}-end`);
const showPlace = () => show(frames.findIndex((_, index) => `#${placeOf(index)}` === location.hash));

function nextCostly() {
  const marked = frames.flatMap((frame, index) => (frame.cost ? [index] : []));
  return marked.find((index) => index > at) ?? marked[0] ?? at;
}

const moveButtons = frames.map((frame, index) => {
  const button = element("button", frame.cost ? "costly" : "", ...withChips(frame.caption));
  if (frame.cost) button.prepend(costMark(frame.cost), " ");
  button.addEventListener("click", () => show(index, false));
  byId("log").append(element("li", "", button));
  return button;
});

const KEYS = {
  arrowright: () => at + 1,
  arrowleft: () => at - 1,
  home: () => 0,
  end: () => frames.length - 1,
  c: nextCostly,
};

document.addEventListener("keydown", (event) => {
  const destination = KEYS[event.key.toLowerCase()];
  if (!destination || event.altKey || event.ctrlKey || event.metaKey || byId("piles").open) return;
  event.preventDefault(); // The slider, when it has the focus, would take a second step.
  show(destination());
});
byId("felt").addEventListener("click", ({ target }) => {
  if (target.closest(".seat")) showPiles(game, frames[at].scene);
});
byId("headline").addEventListener("click", () => {
  if (highestCost) show(frames.findIndex((frame) => frame.cost === highestCost));
});
byId("back").addEventListener("click", () => show(at - 1));
byId("next").addEventListener("click", () => show(at + 1));
byId("slider").addEventListener("input", (event) => show(Number(event.target.value)));
addEventListener("hashchange", showPlace);

setTable(game, game.handSize);
showPlace();
