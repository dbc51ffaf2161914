/* What a tool does when the compiler runs out of memory. */
#pragma once

/* From now on that ends the process with an error and status 1. */
void exit_when_out_of_memory();
