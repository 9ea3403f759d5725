// Results and piles, with every point accounted for.

import { byId, cardFront, element, face, withChips } from "./cards.js";

export function drawResult(result) {
  byId("result").hidden = !result;
  byId("felt").classList.toggle("over", Boolean(result));
  if (!result) return;
  byId("outcome").textContent = result.outcomes.join("\n");
  fillTable(byId("result-scores"), result);
}

export function fillTable(table, { ranking = "", headings, rows }) {
  const head = element("tr", "", ...[ranking, ...headings].map((text) => element("th", "", text)));
  const body = rows.map(({ place, name, cells, you }) => {
    const who = element("th", "", element("span", "rank-in-table", place), " ", name);
    return element("tr", you ? "you" : "", who, ...cells.map((cell) => element("td", "", cell)));
  });
  table.replaceChildren(element("thead", "", head), element("tbody", "", ...body));
}

export function showPiles(state, scene) {
  const parts = scene.piles.flatMap((pile, seat) => {
    const worth = (cards) => cards.reduce((sum, name) => sum + state.values[name], 0);
    const four = pile.filter((name) => scene.dealersFour.includes(name));
    const bonus = scene.points[seat] - worth(pile);
    const notes = [
      bonus && `${worth(pile)} in cards, ${bonus > 0 ? "plus" : "less"} ${Math.abs(bonus)} for the red fives.`,
      four.length && `The dealer's four, ${four.map(face).join(" ")}, gave ${worth(four)}.`,
    ];
    const dearestFirst = [...pile].sort((one, other) => state.values[other] - state.values[one]);
    return [
      element("h2", "", `${state.names[seat]}: ${scene.points[seat]} points`),
      ...notes.filter(Boolean).map((note) => element("p", "", ...withChips(note))),
      element("div", "", ...dearestFirst.map((name) => cardFront(name, state.values[name]))),
    ];
  });
  byId("all-piles").replaceChildren(...parts);
  byId("piles").showModal();
  byId("all-piles").scrollTop = 0;
}
