// Everything in words and figures: the status line, the moves, the scores and the piles.

import { byId, cardFront, element, face, signed, withChips } from "./cards.js";
import { describe } from "./scenes.js";

export function say(text, problem = false) {
  byId("status").replaceChildren(...withChips(text));
  byId("status").classList.toggle("problem", problem);
}

export function drawAbout(state) {
  const rules = element("span", "wide", `${state.rules} rules${state.deals > 1 ? " · " : ""}`);
  byId("about").replaceChildren(rules, state.deals > 1 ? `Deal ${state.deal}/${state.deals}` : "");
}

export function drawLog(state, scene) {
  const lines = state.moves.slice(0, scene.settled).map((move) => {
    return element("li", move.flipped ? "" : "turn", ...withChips(describe(state, move)));
  });
  state.opening.piles.forEach((pile, seat) => {
    const text = `The dealer's four, ${pile.map(face).join(" ")}, go to ${state.names[seat]}`;
    if (pile.length) lines.unshift(element("li", "", ...withChips(text)));
  });
  byId("log").replaceChildren(...lines.reverse());
}

export function drawScores(state) {
  const match = state.deals > 1;
  byId("match").hidden = !match;
  const totals = state.standings.map((s) => [s.points, signed(s.margin), s.deals_won]);
  fillTable(byId("match-scores"), state, ["points", "margin", "won"], totals);

  byId("result").hidden = !state.dealOver;
  if (!state.dealOver) return;
  byId("outcome").textContent = state.outcomes.join("\n");
  const rows = state.scores.at(-1).map((points, seat) => {
    return [points, signed(points - state.par), ...(match ? [totals[seat][1]] : [])];
  });
  fillTable(byId("result-scores"), state, ["points", "margin", ...(match ? ["match"] : [])], rows);
  byId("go-on").textContent = state.over ? "Play again" : "Next deal";
}

export function showPiles(state, scene) {
  const parts = scene.piles.flatMap((pile, seat) => [
    element("h2", "", `${state.names[seat]}: ${scene.points[seat]} points`),
    element("div", "", ...pile.map((name) => cardFront(name, state.values[name]))),
  ]);
  byId("all-piles").replaceChildren(...parts);
  byId("piles").showModal();
}

function fillTable(table, state, headings, rows) {
  const head = element("tr", "", ...["", ...headings].map((text) => element("th", "", text)));
  const body = rows.map((cells, seat) => {
    const figures = cells.map((cell) => element("td", "", cell));
    return element("tr", "", element("th", "", state.names[seat]), ...figures);
  });
  table.replaceChildren(element("thead", "", head), element("tbody", "", ...body));
}
