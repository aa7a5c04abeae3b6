import { setTimeout } from 'node:timers/promises';
import type { Instance, Service } from '../support/fleet.js';
import type { Dice } from './dice.js';

const MAX_PAUSE_MS = 2500;
const MAX_VICTIMS = 3;

/** Kills and freezes processes until `isOver`, and resolves once all run again. A freeze may last three leases. */
export async function disturb(services: Service[], dice: Dice, leaseMs: number, isOver: () => boolean) {
  const counts = { kills: 0, freezes: 0, whileWorking: 0 };
  const victims = new Map<Instance, Promise<unknown>>();
  const freeze = async (instance: Instance) => {
    instance.signal('SIGSTOP');
    await setTimeout(dice.below(3 * leaseMs));
    instance.signal('SIGCONT');
  };
  for (; !isOver(); await setTimeout(dice.below(MAX_PAUSE_MS))) {
    // Little is learned from the death of an idle process.
    const working = services.filter(({ traffic }) => traffic.unanswered > 0);
    const service = dice.pick(working.length > 0 && dice.chance(0.8) ? working : services);
    const instance = dice.pick(service.serving);
    if (!instance || victims.has(instance) || victims.size === MAX_VICTIMS) continue;
    const kills = dice.chance(0.5);
    counts[kills ? 'kills' : 'freezes']++;
    counts.whileWorking += Number(working.includes(service));
    const fault = kills ? service.replace(instance) : freeze(instance);
    victims.set(
      instance,
      fault.then(() => victims.delete(instance)),
    );
  }
  await Promise.all(victims.values());
  return counts;
}
