import { runSeeds } from './bundle.js';
import { SABOTAGES } from './sabotages.js';

const SEEDS = '1-2000';

for (const [safeguard, sabotage] of Object.entries(SABOTAGES)) {
  const caught = (await runSeeds([SEEDS, '--bail'], sabotage)).find(({ failure }) => failure);
  // A seed that fails anyway proves nothing.
  const [control] = caught ? await runSeeds([String(caught.seed)]) : [];
  if (caught && !control?.failure) {
    console.log(`Without ${safeguard}: caught by seed ${caught.seed}. ${caught.failure?.split('\n')[0]}`);
  } else {
    console.log(`Without ${safeguard}: ${caught ? `seed ${caught.seed} fails with it too` : 'NOT CAUGHT'}`);
    process.exitCode = 1;
  }
}
