export function benchmarkHeap(): void {}
