/* kopt-distribute: each tile becomes one thread's share of it. Grid and thread digits are read off
 * the workgroup's and the thread's number, register digits are unrolled, and the vector digit
 * becomes the lanes of a vector.
 *
 *   %x = load %a[256 * %r + 8 * %lane + %v]       %x0 = load %a[8 * %thread] : vector<8xf32>
 *     : tensor<2x32x8xf32>                        %x1 = load %a[8 * %thread + 256] : vector<8xf32>
 */
#include "vector/distribute.h"

static Values apply_elementwise(Distributor *d, Op op, Values operands) {
  OpKind kind = kind_of(op);
  Types types = {};
  EACH (old, results_of(d->arena, op))
    PUSH(d->arena, types,
         with_element(type_of(LAST(operands)), element_of(piece_type(d, type_of(old)))));
  bool is_cast = kind == ARITH_INDEX_CAST || kind == ARITH_INDEX_CASTUI;
  if (!is_cast && kind != ARITH_SELECT)
    return results_of(d->arena, build_like(&d->b, op, operands, types));
  Values results = {};
  if (kind == ARITH_SELECT)
    PUSH(d->arena, results, choose(&d->b, operands.at[0], operands.at[1], operands.at[2]));
  else if (kind == ARITH_INDEX_CASTUI && bits_of(types.at[0]) > bits_of(type_of(operands.at[0])))
    PUSH(d->arena, results, convert(&d->b, ARITH_EXTUI, operands.at[0], element_of(types.at[0])));
  else
    PUSH(d->arena, results, resize_int(&d->b, operands.at[0], element_of(types.at[0])));
  return results;
}

Values apply_merge(Distributor *d, Block merge, Values first, Values second) {
  Map values = {.arena = d->arena};
  for (int i = 0; i < argument_count(merge); i++)
    map_value(&values, argument(merge, i),
              i < first.count ? first.at[i] : second.at[i - first.count]);
  Values operands = {};
  EACH_OP (op, merge) {
    operands = operands_of(d->arena, op);
    EACH (used, operands)
      operands.at[INDEX(used)] =
          map_get(&values, used.ptr)
              ? mapped(&values, used)
              : widened(d, share_of(d, used).pieces.at[0], lanes_of(type_of(first.at[0])));
    if (effect_of(op) == ELEMENTWISE)
      map_values(&values, results_of(d->arena, op), apply_elementwise(d, op, operands));
  }
  return operands;
}

/* A scalar that differs within a thread's share has no value, but only an expression. */
static bool reads_digits(Distributor *d, Op op) {
  Exprs digits = variables_of(d->old, d->registers | d->vectors);
  EACH (used, operands_of(d->arena, op))
    if ((mlirTypeIsAIndex(type_of(used)) ||
         (!is_tensor(type_of(used)) && is_bool(type_of(used)))) &&
        expr_depends_on_any(read_expr(d->old->algebra, used), digits))
      return true;
  return false;
}

static void distribute_elementwise(Distributor *d, Op op) {
  if (!is_tensor(type_of(result(op, 0))) && reads_digits(d, op)) {
    fail(d->b.cx, location_of(op), "this %s of a tile's indices cannot be followed", name_of(op));
    return;
  }
  Share shares[operand_count(op)];
  for (int i = 0; i < operand_count(op); i++)
    shares[i] = share_of(d, operand(op, i));
  Values *results = NEW(d->arena, Values, result_count(op));
  for (int piece = 0; piece < shares[0].pieces.count; piece++) {
    Values operands = {};
    for (int i = 0; i < operand_count(op); i++)
      PUSH(d->arena, operands, shares[i].pieces.at[piece]);
    /* Overlapping windows have many pieces in common, which are widened once. */
    bool is_unary = operands.count == 1 && result_count(op) == 1;
    Recipe recipe = {op.ptr, operands.at[0].ptr, nullptr, 0, 0};
    Value known = is_unary ? recall_made(d, recipe) : NO_VALUE;
    EACH (value, IS_NULL(known) ? apply_elementwise(d, op, operands) : VALUES(known))
      PUSH(d->arena, results[INDEX(value)], is_unary ? keep_made(d, recipe, value) : value);
  }
  for (int i = 0; i < result_count(op); i++)
    set_share(d, result(op, i), results[i]);
}

static void distribute_broadcast(Distributor *d, Op op) {
  Value source = operand(op, 0);
  Type type = type_of(source);
  AxisSet digits = tile_digits(type_of(result(op, 0)));
  bool is_expression = !is_tensor(type) && (is_index(type) || is_bool(type));
  Share share = is_expression ? (Share){} : share_of(d, source);
  Values pieces = {};
  for (int i = 0; i < piece_count(d, digits); i++) {
    Point point = point_at(d, digits, i);
    Value piece;
    if (is_expression) {
      Expr expr = expr_at_piece(d, read_expr(d->old->algebra, source), digits, &point);
      piece = write_integer(&d->writer, &d->b, expr_at_lane(d, expr, digits, ALL_LANES),
                            piece_type(d, type));
    } else {
      piece = share.pieces.at[piece_at(d, share.digits, &point)];
    }
    PUSH(d->arena, pieces, widened(d, piece, lane_count(d, digits)));
  }
  set_share(d, result(op, 0), pieces);
}

static void distribute_check(Distributor *d, Op op) {
  Value all = NO_VALUE;
  Share share = share_of(d, operand(op, 0));
  EACH (piece, share.pieces)
    all = IS_NULL(all) ? piece : binary(&d->b, ARITH_ANDI, all, piece);
  Value holds = lane_in(d, all, 0);
  for (int64_t lane = 1; lane < lane_count(d, share.digits); lane++)
    holds = binary(&d->b, ARITH_ANDI, holds, lane_in(d, all, lane));
  /* A spare thread repeats another's loads, and may find what that has since stored in place. */
  Expr is_spare = is_subset(d->threads, share.digits)
                      ? expr_not(is_first_thread_of(d, share.digits))
                      : expr_constant(d->old->algebra, 0);
  if (!expr_is(is_spare, 0))
    holds = binary(&d->b, ARITH_ORI, holds, write_condition(&d->writer, &d->b, is_spare));
  build_like(&d->b, op, VALUES(holds), (Types){});
}

static Values all_pieces(Distributor *d, Values tiles) {
  Values pieces = {};
  EACH (tile, tiles)
    EXTEND(d->arena, pieces, share_of(d, tile).pieces);
  return pieces;
}

static void share_out(Distributor *d, Values tiles, Value *pieces) {
  EACH (tile, tiles) {
    int count = piece_count(d, tile_digits(type_of(tile)));
    set_share(d, tile, (Values){pieces, count, 0});
    pieces += count;
  }
}

static void distribute_block(Distributor *d, Block block, Builder inside);

static void distribute_loop(Distributor *d, Op op) {
  Values operands = operands_of(d->arena, op), bounds = {};
  Values old_arguments = arguments_of(d->arena, body_of(op, 0));
  Exprs ends = read_exprs(d->old->algebra, SLICE(operands, 0, 3));
  int bits = d->writer.narrowest;
  EACH (end, ends) {
    ends.at[INDEX(end)] = expr_substitute(end, &d->exprs);
    bits = end->low < INT32_MIN / 2 || end->high > INT32_MAX / 2 ? d->machine->index_bits : bits;
  }
  EACH (end, ends)
    PUSH(d->arena, bounds, write_integer(&d->writer, &d->b, end, int_type(d->b.cx, bits)));
  Op loop;
  Builder inside = build_for(&d->b, bounds.at[0], bounds.at[1], bounds.at[2],
                             all_pieces(d, SLICE(operands, 3, operands.count - 3)), &loop);
  Values arguments = arguments_of(d->arena, inside.block);
  if (!expr_is_constant(read_expr(d->old->algebra, old_arguments.at[0])))
    set_share(d, old_arguments.at[0], SLICE(arguments, 0, 1));
  share_out(d, SLICE(old_arguments, 1, old_arguments.count - 1), arguments.at + 1);
  distribute_block(d, body_of(op, 0), inside);
  share_out(d, results_of(d->arena, op), results_of(d->arena, loop).at);
}

static void distribute_branch(Distributor *d, Op op) {
  Types types = {};
  EACH (tile, results_of(d->arena, op))
    for (int i = 0; i < piece_count(d, tile_digits(type_of(tile))); i++)
      PUSH(d->arena, types, piece_type(d, type_of(tile)));
  Builder then, otherwise;
  bool has_else = !IS_NULL(body_of(op, 1));
  Op branch = build_if(&d->b, share_of(d, operand(op, 0)).pieces.at[0], types, &then,
                       has_else ? &otherwise : nullptr);
  distribute_block(d, body_of(op, 0), then);
  if (has_else)
    distribute_block(d, body_of(op, 1), otherwise);
  share_out(d, results_of(d->arena, op), results_of(d->arena, branch).at);
}

static void distribute_op(Distributor *d, Op op) {
  static void (*const handlers[])(Distributor *, Op) = {[KVECTOR_LOAD] = distribute_load,
                                                        [KVECTOR_STORE] = distribute_store,
                                                        [KVECTOR_BROADCAST] = distribute_broadcast,
                                                        [KVECTOR_REDUCE] = distribute_reduce,
                                                        [KVECTOR_SCAN] = distribute_scan,
                                                        [KVECTOR_CHECK] = distribute_check,
                                                        [KVECTOR_PREFETCH] = distribute_prefetch,
                                                        [KVECTOR_COOP_MMA] = distribute_product,
                                                        [KVECTOR_AWAIT] = distribute_await,
                                                        [KVECTOR_COPY_ASYNC] = distribute_copy,
                                                        [KVECTOR_COPY_BULK] = distribute_bulk,
                                                        [KVECTOR_RESET] = distribute_bulk,
                                                        [KVECTOR_SIGNAL] = distribute_bulk,
                                                        [KVECTOR_WAIT_SIGNAL] = distribute_bulk,
                                                        [KVECTOR_BARRIER] = distribute_barrier,
                                                        [SCF_FOR] = distribute_loop,
                                                        [SCF_IF] = distribute_branch};
  OpKind kind = kind_of(op);
  d->b.location = location_of(op);
  if ((is_load(op) || is_store(op)) && distribute_exchanged(d, op))
    return;
  if ((int)kind < COUNT(handlers) && handlers[kind]) {
    handlers[kind](d, op);
  } else if (effect_of(op) == ELEMENTWISE) {
    if (!take_shortcut(d, op) && !is_index_arithmetic(d->old->algebra, result(op, 0)))
      distribute_elementwise(d, op);
  } else if (effect_of(op) == TERMINATOR) {
    yield(&d->b, all_pieces(d, operands_of(d->arena, op)));
  } else if (kind == KVECTOR_LOCAL) {
    set_share(d, result(op, 0), VALUES(kvector_local(d->kernel, type_of(result(op, 0)))));
  } else if (kind == KVECTOR_COMMIT || kind == KVECTOR_WAIT || kind == KVECTOR_FENCE ||
             kind == KVECTOR_REGISTERS) {
    build_like(&d->b, op, (Values){}, (Types){});
  } else if (kind == ARITH_CONSTANT && is_index(type_of(result(op, 0))) &&
             !is_index_arithmetic(d->old->algebra, result(op, 0))) {
    /* The algebra takes a constant past its bounds for a variable. */
    Type type = piece_type(d, type_of(result(op, 0)));
    set_share(d, result(op, 0), VALUES(int_constant(&d->b, type, int_of(op, "value", 0))));
  } else if (kind != ARITH_CONSTANT && kind != BUILTIN_CAST && kind != KVECTOR_INDEX) {
    fail(d->b.cx, location_of(op), "cannot distribute %s", name_of(op));
  }
}

static void distribute_block(Distributor *d, Block block, Builder inside) {
  Builder outside = d->b;
  d->b = inside;
  EACH_OP (op, block)
    if (!d->b.cx->failed)
      distribute_op(d, op);
  if (!d->b.cx->failed)
    sink_terms(d, inside.block);
  d->b = outside;
}

/* After a shuffle the code generator knows that all lanes have the same subgroup, and keeps what
 * follows from it, such as the places of a product's operands, in scalar registers. */
static void split_thread(Distributor *d) {
  int lanes = d->machine->subgroup_size;
  Value number =
      write_integer(&d->writer, &d->b, expr_over(d->thread, lanes), int_type(d->b.cx, 32));
  Op shuffle =
      BUILD(&d->b, KVECTOR_SHUFFLE, .operands = VALUES(number, zero_of(&d->b, type_of(number))),
            .results = TYPES(type_of(number)));
  d->subgroup =
      declare_below(result(shuffle, 0), expr_constant(d->old->algebra, d->old->threads / lanes));
  d->thread = expr_add(expr_times(d->subgroup, lanes), expr_modulo(d->thread, lanes));
}

/* The kernel's two arguments take their final type, and the digits are read off them. */
static void bind_digits(Distributor *d) {
  Kernel *old = d->old;
  Axis workgroup = d->kernel->axes.at[0], thread = d->kernel->axes.at[1];
  mlirValueSetType(workgroup.value, int_type(old->cx, d->writer.narrowest));
  mlirValueSetType(thread.value, type_of(workgroup.value));
  d->thread = thread.variable;
  if (has_wide_products(d))
    split_thread(d);
  Expr number = workgroup.variable;
  Exprs extents = extents_of(old, axes_at(old, GRID));
  int64_t members = tile_size(old, d->cluster);
  if (d->writer.narrowest == 32 && number->high >= INT32_MAX) {
    /* No launch has more, and saying so keeps the divisions narrow. */
    number = expr_variable(old->algebra, workgroup.value.ptr, 0, INT32_MAX - 1);
    EACH (extent, extents)
      extents.at[INDEX(extent)] = expr_min(extent, expr_constant(old->algebra, INT32_MAX - 1));
  }
  Exprs indices = expr_delinearize(expr_over(number, members), extents);
  EACH (index, has_attr(old->op, "backwards") ? indices : (Exprs){})
    indices.at[INDEX(index)] = expr_sub(expr_plus(extents.at[INDEX(index)], -1), index);
  EXTEND(d->arena, indices,
         expr_delinearize(expr_modulo(number, members), extents_of(old, d->cluster)));
  Exprs variables = variables_of(old, axes_at(old, GRID));
  EXTEND(d->arena, variables, variables_of(old, d->cluster));
  EACH (variable, variables)
    map_put(&d->exprs, variable, indices.at[INDEX(variable)]);
  EACH_AXIS (digit, d->threads)
    map_put(&d->exprs, old->axes.at[digit].variable, thread_digit(d, digit));
}

/* Those in the kernel's own block come before the threads take their roles. */
static void keep_barriers_to_team(Distributor *d) {
  remove_attr(d->kernel->op, "team");
  EACH (barrier,
        d->team < d->old->threads ? collect(d->arena, d->kernel->op, KVECTOR_BARRIER) : (Ops){})
    if (!SAME(parent_of(barrier), d->kernel->op))
      set_attr(barrier, "threads", int_attr(d->b.cx, d->team));
}

static void distribute_kernel(Context *cx, Op op) {
  Kernel *old = read_kernel(cx, op);
  Axis workgroups = {
      .extent =
          expr_product(old->algebra, extents_of(old, axes_at(old, GRID) | axes_at(old, CLUSTER)))};
  Axis threads = {.extent = expr_constant(old->algebra, old->threads)};
  Kernel *kernel = begin_kernel(old, LIST_OF(Axes, Axis, workgroups, threads), FORM_THREADS, 1);
  Distributor d = {old,
                   kernel,
                   cx->machine,
                   cx->arena,
                   builder_at_end(cx, kernel->body, location_of(op)),
                   index_writer(cx->arena, kernel->body),
                   axes_at(old, REGISTER),
                   axes_at(old, VECTOR),
                   axes_at(old, SUBGROUP) | axes_at(old, LANE),
                   axes_at(old, CLUSTER),
                   .has_products =
                       cx->machine->matrix_count && collect(cx->arena, op, KVECTOR_COOP_MMA).count,
                   .team = max_of(int_of(op, "team", old->threads), 1),
                   .exprs = {.arena = cx->arena},
                   .shares = {.arena = cx->arena},
                   .made = {.arena = cx->arena}};
  d.writer.narrowest = cx->machine->max_threads > 1 ? 32 : 64;
  d.writer.widest = machine_has(cx->machine, HAS_INT64) ? 64 : 32;
  bind_digits(&d);
  distribute_block(&d, old->body, d.b);
  end_exchanges(&d);
  keep_barriers_to_team(&d);
  erase_dead_ops(cx, kernel->op);
  place_local_memory(kernel);
  erase_op(op);
}

bool pass_distribute(Context *cx, Op module) {
  Ops kernels = kernels_in_form(cx, module, FORM_LOOPS);
  EACH (kernel, kernels)
    distribute_kernel(cx, kernel);
  /* Each pass has written the sizes that it needed on the host. */
  if (kernels.count && !cx->failed)
    erase_dead_ops(cx, module);
  return !cx->failed;
}
