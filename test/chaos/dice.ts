import { createHash } from 'node:crypto';

export type Dice = ReturnType<typeof dice>;

/** Each purpose has a stream of its own, so that the timing of one does not change the choices of another. */
export function dice(seed: number, purpose: string) {
  let throws = 0;
  const random = () => createHash('sha256').update(`${seed} ${purpose} ${throws++}`).digest().readUInt32BE() / 2 ** 32;
  const below = (bound: number) => Math.floor(random() * bound);
  return {
    below,
    chance: (probability: number) => random() < probability,
    pick: <Item>(items: readonly Item[]) => items[below(items.length)],
  };
}
