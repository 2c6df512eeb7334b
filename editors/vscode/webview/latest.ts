/** Runs one job at a time, and of those that wait only the last, so that requests never pile up. */
export class Latest {
  private waiting?: () => Promise<void>;
  private isBusy = false;

  constructor(private readonly onError: (error: unknown) => void) {}

  run(job: () => Promise<void>): void {
    this.waiting = job;
    if (!this.isBusy) void this.drain();
  }

  private async drain(): Promise<void> {
    this.isBusy = true;
    for (let job = this.waiting; job; job = this.waiting) {
      this.waiting = undefined;
      await job().catch((error: unknown) => {
        if (!this.waiting) this.onError(error);
      });
    }
    this.isBusy = false;
  }
}
