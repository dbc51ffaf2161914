/* Wide accesses to the 16-bit elements of a sum's tile, for which the lanes of a row trade their
 * pairs of columns. `digits` are those of the access's tile. */
#pragma once

#include "schedule/product.h"
#include "vector/distribute.h"

enum { PAIR = FRAGMENT_COLUMNS / COLUMN_LANES };

/* The digit that counts blocks of columns, or -1 if the lanes cannot trade. The digits of the lanes
 * and of the pair follow it. */
int exchanging_block(Kernel *kernel, Op access, AxisSet digits);
/* How many neighbouring columns each lane can then move at once, in aligned runs. 0 if none. */
int64_t exchanged_width(Kernel *kernel, Op access, AxisSet digits);
/* Whether a store can be made of aligned vectors, wherever its rows start. */
bool can_realign(Kernel *kernel, Op store, AxisSet digits);

Value word_of(Distributor *d, Value pair);
Value word_from(Distributor *d, Value word, Expr lane);
/* In each row, word j of lane i trades places with word i of lane j. */
void transpose_words(Distributor *d, Values words);
void store_words(Distributor *d, Op store, Values words, Expr offset, Expr mask);
/* False, with nothing done, unless `can_realign`. */
bool store_realigned(Distributor *d, Op store);
