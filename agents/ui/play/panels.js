// Everything in words: the moves, the match, the rules and the review.

import { byId, element, face, withChips } from "./cards.js";
import { describe } from "./scenes.js";
import { drawResult, fillTable } from "./scores.js";

export function drawAbout(state) {
  const deal = state.deals > 1 ? `Deal ${state.deal}/${state.deals} · ` : "";
  byId("about").textContent = `${deal}${state.rules} rules`;
}

export function drawLog(state, scene) {
  const lines = state.moves.slice(0, scene.settled).map((move) => {
    return element("li", move.flipped ? "" : "turn", ...withChips(describe(state, move)));
  });
  state.opening.piles.forEach((pile, seat) => {
    const worth = pile.reduce((sum, name) => sum + state.values[name], 0);
    const text = `The dealer's four, ${pile.map(face).join(" ")}, go to ${state.names[seat]}: +${worth}`;
    if (pile.length) lines.unshift(element("li", "", ...withChips(text)));
  });
  byId("log").replaceChildren(...lines.reverse());
}

export function drawScores(state) {
  byId("match").hidden = !state.match;
  if (state.match) fillTable(byId("match-scores"), state.match);
  drawResult(state.result);
  byId("go-on").textContent = state.over ? "Play again" : "Next deal";
}

export function showRules(state) {
  const paragraphs = state.howToPlay.map((text) => element("p", "", ...withChips(text)));
  byId("how-to-play").replaceChildren(...paragraphs);
  byId("rules").showModal();
}

export function showReview({ headline, deals, note }) {
  const entry = ({ move, title, text }) => [
    Object.assign(element("a", "", title), { href: `replay.html#${move}`, target: "_blank" }),
    element("p", "", ...withChips(text)),
  ];
  const parts = deals.flatMap(({ title, moves }) => [
    element("h3", "", title),
    ...(title && !moves.length ? [element("p", "", "No move was clearly costly.")] : moves.flatMap(entry)),
  ]);
  byId("headline").textContent = headline;
  byId("costliest").replaceChildren(...parts);
  byId("review-note").textContent = note;
  byId("review").focus(); // Closing a dialog returns to what had the focus, and a tap may give none.
  byId("verdict").showModal();
}
