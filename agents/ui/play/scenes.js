// A deal as a list of scenes: where every visible card lies at each moment.
// The server says what was laid and taken. No rule of the game is applied here.

import { face } from "./cards.js";

const without = (cards, removed) => cards.filter((card) => !removed.includes(card));
const worth = (state, cards) => cards.reduce((sum, card) => sum + state.values[card], 0);

/** Each move adds the same scenes however the deal goes on, so a longer list extends a shorter. */
export function scenesOf(state) {
  const { hand, table, piles } = state.opening;
  let scene = {
    hand,
    table,
    piles,
    dealersFour: piles.flat(),
    points: piles.map((pile) => worth(state, pile)),
    handSizes: piles.map(() => hand.length),
    stock: hand.length * piles.length,
    spot: null, // a laid card, shown beside the stock
    onto: null, // the table card that the laid card covers
    targets: [],
    move: null,
    settled: 0, // the moves that are complete
    caption: "",
    pause: 500,
  };
  const scenes = [scene];
  const show = (changes) => scenes.push((scene = { ...scene, ...changes }));

  state.moves.forEach((move, index) => {
    const { seat, card, flipped, taken } = move;
    const own = seat === 0 && !flipped;
    show({
      move,
      hand: without(scene.hand, [card]),
      handSizes: scene.handSizes.map((size, other) => size - (other === seat && !flipped)),
      stock: scene.stock - flipped,
      spot: card,
      caption: describe(state, { ...move, taken: [] }),
      pause: own ? null : 330, // null: passed over, since you know what you played
    });
    if (state.pending && index === state.moves.length - 1) return;
    if (!taken.length) {
      show({ spot: null, table: [...scene.table, card], settled: index + 1, pause: 150 });
      return;
    }
    const cards = [...taken, card];
    const gain = worth(state, cards) + move.bonus * piles.length;
    show({ spot: null, onto: taken[0], targets: taken, caption: describe(state, move), pause: 420 });
    show({
      onto: null,
      targets: [],
      table: without(scene.table, taken),
      piles: scene.piles.map((pile, other) => (other === seat ? [...pile, ...cards] : pile)),
      points: scene.points.map((points, other) => points - move.bonus + (other === seat) * gain),
      settled: index + 1,
      pause: 120,
    });
  });
  return scenes;
}

export function describe(state, { seat, card, flipped, taken, bonus }) {
  const s = seat === 0 ? "" : "s";
  const laid = `${state.names[seat]} ${flipped ? "flip" : "play"}${s} ${face(card)}`;
  if (!taken.length) return laid;
  const took = `${taken.length > 1 ? "sweep" : "take"}${s} ${taken.map(face).join(" ")}`;
  const points = worth(state, [card, ...taken]);
  const paid = bonus ? `, and ${bonus} from each for the red fives` : "";
  return `${laid}, ${took}${points ? `:\u00a0+${points}` : ""}${paid}`;
}
