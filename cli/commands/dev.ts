import type { Command } from 'commander';
import type { Context } from '../context.js';
import { upTo } from '../options.js';

interface DevOptions {
  emulators?: boolean;
  port?: number;
  sweep: boolean;
  sweepSeconds: number;
  audit: boolean;
}

/** Leaves room for the six functions after it. */
const MAX_PORT = 65_529;

const EXAMPLES = `
Examples:
  holdfast dev                     the embedded store and the sandbox; needs only Node
  holdfast dev --emulators         Google's Firestore and Pub/Sub emulators; needs the Cloud SDK and Java
  holdfast dev --no-sweep          only audit events repair drift

If FIRESTORE_EMULATOR_HOST and PUBSUB_EMULATOR_HOST are both set, it uses those emulators.
The sandbox stands in for each cloud whose variable (HOLDFAST_GOOGLE_ENDPOINT, AWS_ENDPOINT_URL) is unset.`;

export function registerDev(program: Command, { terminal }: Context): void {
  program
    .command('dev')
    .description('run the functions, a store and a stand-in cloud on this machine')
    .option('--emulators', "start Google's Firestore and Pub/Sub emulators from the Cloud SDK")
    .option(
      '--port <port>',
      "the sandbox's port; the functions take the next six (default: free ports)",
      upTo(MAX_PORT),
    )
    .option('--sweep-seconds <seconds>', 'how often to sweep', upTo(86_400), 5)
    .option('--no-sweep', 'never sweep')
    .option('--no-audit', "do not feed the sandbox's audit entries to auditEvents")
    .addHelpText('after', EXAMPLES)
    .action(async ({ sweep, sweepSeconds, ...options }: DevOptions) => {
      const { runDev } = await import('../../infra/local/dev.js');
      await runDev({ ...options, sweepSeconds: sweep ? sweepSeconds : undefined, logLevel: 'WARNING' }, terminal);
    });
}
