// The dialog for a new game. It offers only the games and opponents that the server has listed.

import { byId, element } from "./cards.js";

let games = {};
let about = {};

/** `refused` is a setup that was not dealt, for the reason in `state.problem`. */
export function showMenu(state, refused) {
  const { rules, against, deals, win_by } = refused ?? state.menu.chosen;
  const begun = !state.over && (state.deal > 1 || state.moves.some((move) => move.seat === 0));
  ({ games, about } = state.menu);
  fill(byId("choose-rules"), Object.keys(games), rules);
  byId("choose-deals").value = deals;
  byId("choose-win-by").value = win_by;
  redraw(String(against.length + 1), against);
  const warnings = [refused && state.problem, begun && "A new game leaves the one in progress unfinished."];
  byId("menu-warning").textContent = warnings.filter(Boolean).join(" ");
  byId("keep").textContent = begun ? "Keep playing" : "Cancel";
  byId("menu").showModal();
}

export const chosenSetup = () => ({
  rules: byId("choose-rules").value,
  against: [...byId("choose-opponents").querySelectorAll("select")].map((select) => select.value),
  deals: Number(byId("choose-deals").value),
  win_by: byId("choose-win-by").value,
});

function redraw(players, against) {
  const byPlayers = games[byId("choose-rules").value];
  byId("about-rules").textContent = about.rules[byId("choose-rules").value];
  fill(byId("choose-players"), Object.keys(byPlayers), players);
  const seats = byId("choose-players").value - 1;
  const labels = Array.from({ length: seats }, (_, seat) => {
    const select = element("select");
    fill(select, byPlayers[seats + 1], against[seat] ?? against[0]);
    const title = seats > 1 ? `Opponent ${seat + 1} ` : "Opponent ";
    return element("label", "", title, select, element("small", "note"));
  });
  byId("choose-opponents").replaceChildren(...labels);
  describeOpponents();
  showWinBy();
}

function describeOpponents() {
  const { against } = chosenSetup();
  byId("choose-opponents").querySelectorAll("small").forEach((note, seat) => {
    note.textContent = against.indexOf(against[seat]) === seat ? about.agents[against[seat]] : "";
  });
}

function fill(select, names, wanted) {
  select.replaceChildren(...names.map((name) => new Option(name, name)));
  if (names.includes(wanted)) select.value = wanted;
}

const showWinBy = () => (byId("win-by").hidden = byId("choose-deals").value <= 1);

for (const id of ["choose-rules", "choose-players"]) {
  byId(id).addEventListener("change", () => redraw(byId("choose-players").value, chosenSetup().against));
}
byId("choose-opponents").addEventListener("change", describeOpponents);
byId("choose-deals").addEventListener("input", showWinBy);
byId("keep").addEventListener("click", () => byId("menu").close());
