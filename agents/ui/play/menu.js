// The dialog for a new game. It offers only the games and opponents that the server has listed.

import { byId, element } from "./cards.js";

let games = {};

export function showMenu(state, begun) {
  const { rules, against, deals, win_by } = state.menu.chosen;
  games = state.menu.games;
  fill(byId("choose-rules"), Object.keys(games), rules);
  byId("choose-deals").value = deals;
  byId("choose-win-by").value = win_by;
  redraw(String(against.length + 1), against);
  byId("leaving").hidden = !begun;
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
  fill(byId("choose-players"), Object.keys(byPlayers), players);
  const seats = byId("choose-players").value - 1;
  const labels = Array.from({ length: seats }, (_, seat) => {
    const select = element("select");
    fill(select, byPlayers[seats + 1], against[seat] ?? against[0]);
    return element("label", "", seats > 1 ? `Opponent ${seat + 1} ` : "Opponent ", select);
  });
  byId("choose-opponents").replaceChildren(...labels);
  showWinBy();
}

function fill(select, names, wanted) {
  select.replaceChildren(...names.map((name) => new Option(name, name)));
  if (names.includes(wanted)) select.value = wanted;
}

const showWinBy = () => (byId("win-by").hidden = byId("choose-deals").value <= 1);

for (const id of ["choose-rules", "choose-players"]) {
  byId(id).addEventListener("change", () => redraw(byId("choose-players").value, chosenSetup().against));
}
byId("choose-deals").addEventListener("input", showWinBy);
byId("keep").addEventListener("click", () => byId("menu").close());
