import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, realpathSync } from 'node:fs';
import { delimiter, dirname, join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { UserError } from '../../shared/errors.js';
import { freePort, LOOPBACK } from './loopback.js';

export const EMULATOR_INSTALL_HINT =
  'Install Java and the Google Cloud SDK, then run "gcloud components install cloud-firestore-emulator pubsub-emulator".';

const START_TIMEOUT_MS = 120_000;
const POLL_MS = 100;
const OUTPUT_KEPT = 2000;
/** The quick compiler alone starts in half the time, and the emulators never run long enough to miss the other. */
const JAVA_OPTIONS = ['-XX:TieredStopAtLevel=1', '-XX:+UseSerialGC', '-Duser.language=en'];

export interface EmulatorHosts {
  FIRESTORE_EMULATOR_HOST: string;
  PUBSUB_EMULATOR_HOST: string;
}

export interface Emulators {
  hosts: EmulatorHosts;
  stop(): Promise<void>;
}

function onPath(program: string): string | undefined {
  return (process.env.PATH ?? '')
    .split(delimiter)
    .flatMap((folder) => [join(folder, program), join(folder, `${program}.exe`)])
    .find((path) => existsSync(path));
}

function jarIn(folder: string): string | undefined {
  const jar = existsSync(folder) ? readdirSync(folder).find((name) => name.endsWith('.jar')) : undefined;
  return jar && join(folder, jar);
}

/** Finds the jars beside `gcloud` without running it, because it checks for updates and for a metadata server. */
export function findEmulators(): { java: string; firestore: string; pubsub: string } | undefined {
  const gcloud = onPath('gcloud');
  const java = onPath('java');
  if (!gcloud || !java) return undefined;
  const platform = join(dirname(realpathSync(gcloud)), '..', 'platform');
  const firestore = jarIn(join(platform, 'cloud-firestore-emulator'));
  const pubsub = jarIn(join(platform, 'pubsub-emulator', 'lib'));
  return firestore && pubsub ? { java, firestore, pubsub } : undefined;
}

/** Starts Google's Firestore and Pub/Sub emulators on free loopback ports. They end with this process at the latest. */
export async function startEmulators(): Promise<Emulators> {
  const found = findEmulators();
  if (!found) throw new UserError(`Google's emulators were not found. ${EMULATOR_INSTALL_HINT}`);
  const children: ChildProcess[] = [];
  // They hold nothing worth a clean shutdown.
  const kill = (): void => {
    for (const child of children) child.kill('SIGKILL');
  };
  process.once('exit', kill);
  const stop = async (): Promise<void> => {
    process.off('exit', kill);
    const exits = children.filter(isRunning).map((child) => once(child, 'exit'));
    kill();
    await Promise.all(exits);
  };
  const start = (name: string, program: string[], port: number): Promise<string> => {
    const child = spawn(found.java, [...JAVA_OPTIONS, ...program, `--host=${LOOPBACK}`, `--port=${port}`]);
    children.push(child);
    return untilServing(name, child, `${LOOPBACK}:${port}`);
  };
  try {
    const [firestorePort, pubsubPort] = await Promise.all([freePort(), freePort()]);
    const firestoreMain = 'com.google.cloud.datastore.emulator.firestore.CloudFirestore';
    const [firestore, pubsub] = await Promise.all([
      start('Firestore', ['-cp', found.firestore, firestoreMain, 'start'], firestorePort),
      start('Pub/Sub', ['-jar', found.pubsub], pubsubPort),
    ]);
    return { hosts: { FIRESTORE_EMULATOR_HOST: firestore, PUBSUB_EMULATOR_HOST: pubsub }, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

function isRunning(child: ChildProcess): boolean {
  return child.pid !== undefined && child.exitCode === null && child.signalCode === null;
}

async function untilServing(name: string, child: ChildProcess, host: string): Promise<string> {
  let output = '';
  const keep = (text: unknown): void => {
    output = `${output}${text}`.slice(-OUTPUT_KEPT);
  };
  child.stdout?.on('data', keep);
  child.stderr?.on('data', keep);
  child.on('error', keep);
  const signal = AbortSignal.timeout(START_TIMEOUT_MS);
  do {
    await setTimeout(POLL_MS);
    const reply = await fetch(`http://${host}/`, { signal }).catch(() => undefined);
    if (reply?.ok) return host;
  } while (isRunning(child) && !signal.aborted);
  throw new UserError(`The ${name} emulator did not start. Check that Java is new enough for it. It said:\n${output}`);
}
