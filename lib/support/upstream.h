/* Upstream's passes, by name. */
#pragma once

/* Call this before MLIR parses a pipeline, and register no pass any other way: the registry is
 * global and has no lock, so it is filled once and only read from then on. */
void register_upstream_passes();
