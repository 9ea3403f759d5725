// Marking the cards that the person may choose, and moving among them with the keyboard.

import { labelCards } from "./board.js";
import { byId, face, spoken } from "./cards.js";
import { describe } from "./scenes.js";

export const CHOICE = '.card[role="button"]';

export function offerChoices(state) {
  const cards = state.pending ? byId("table") : byId("hand");
  for (const card of state.legal.length ? cards.querySelectorAll(".card") : []) {
    const name = card.dataset.card;
    if (!state.legal.includes(name)) {
      card.classList.add("barred");
      continue;
    }
    const matches = state.captures[name] ?? [];
    const takes = matches.length ? `, matches ${matches.map(spoken).join(" and ")}` : "";
    card.classList.toggle("captures", state.pending || matches.length > 0);
    card.setAttribute("role", "button");
    card.setAttribute("aria-label", card.dataset.label + takes);
    card.tabIndex = 0;
  }
}

export function withdrawChoices() {
  for (const card of byId("felt").querySelectorAll("[data-card]")) {
    card.classList.remove("captures", "barred", "selected", "target");
    card.setAttribute("role", "img");
    card.setAttribute("aria-label", card.dataset.label);
    card.removeAttribute("tabindex");
  }
  labelCards({}, null);
}

export function prompt(state) {
  if (state.dealOver) return state.result.outcomes.at(-1);
  if (!state.legal.length) return "An opponent could not move. Start a new game.";
  if (state.pending) return `Pick the card that ${face(state.moves.at(-1).card)} takes.`;
  const capturing = state.legal.some((name) => state.captures[name].length);
  const forced = state.legal.length < Object.keys(state.captures).length;
  const help = capturing ? `The outlined cards capture${forced ? ", and you must" : ""}.` : "Nothing matches.";
  const bottom = state.bottom ? ` The stock ends with ${face(state.bottom)}.` : "";
  return `${lastTurn(state)}Your turn. ${help}${bottom}`;
}

/** The turn before yours. On a phone the list of moves is out of sight. */
function lastTurn(state) {
  const moves = state.moves.slice(-2).filter((move) => move.seat !== 0);
  return moves.map((move) => `${describe(state, move)}. `).join("");
}

/** Light up the table cards that `card` could take; with no card, none. */
export function showMatches(state, card) {
  const matches = state.captures[card?.dataset.card] ?? [];
  for (const other of byId("table").querySelectorAll(".card")) {
    other.classList.toggle("target", matches.includes(other.dataset.card));
  }
}

/** On a touch screen a first tap only shows what a card would do. Returns what to say. */
export function select(state, card) {
  for (const other of byId("hand").children) other.classList.toggle("selected", other === card);
  showMatches(state, card);
  if (!card) return prompt(state);
  return `${face(card.dataset.card)} ${state.effects[card.dataset.card]}. Tap it again to play.`;
}

export function moveFocus(step) {
  const choices = [...document.querySelectorAll(CHOICE)];
  const at = choices.indexOf(document.activeElement);
  choices.at(at < 0 ? Math.min(step, 0) : (at + step) % choices.length)?.focus();
}
