/* Functions built op by op: what they compute, and what misuse of the builder gives. */
#include "api.h"

#include <math.h>

static const KoptType f32 = {"f32", KOPT_SCALAR, nullptr},
                      index_type = {"index", KOPT_SCALAR, nullptr};
static const int64_t six[] = {6}, two_by_three[] = {2, 3}, any[] = {KOPT_DYNAMIC};

/* The greatest element of each row, and the row's sum, from one reduction. */
static void build_statistics(KoptProgram *p) {
  kopt_build_function(p, "statistics");
  KoptType matrix = {"f32", 2, two_by_three}, row = {"f32", 1, two_by_three};
  KoptValue x = kopt_build_argument(p, (KoptType){"f32", 1, six});
  x = kopt_build_op(p, &(KoptOp){"ktensor.reshape", &x, 1, &matrix, .result_count = 1});
  KoptValue starts[] = {kopt_build_float(p, f32, -INFINITY), kopt_build_float(p, f32, 0)};
  KoptValue packs[] = {kopt_build_pack(p, (KoptValue[]){x, x}, 2), kopt_build_pack(p, starts, 2)};

  kopt_build_open_region(p);
  KoptValue s[4];
  for (int i = 0; i < 4; i++)
    s[i] = kopt_build_argument(p, f32);
  KoptValue merged[] = {kopt_build_map(p, "arith.maximumf", (KoptValue[]){s[0], s[2]}, 2, nullptr),
                        kopt_build_map(p, "arith.addf", (KoptValue[]){s[1], s[3]}, 2, nullptr)};
  kopt_build_close_region(p, merged, 2);

  KoptAttribute axes = {"axes", .list = (int64_t[]){1}, .count = 1};
  KoptValue first = kopt_build_op(
      p, &(KoptOp){"ktensor.reduce", packs, 2, (KoptType[]){row, row}, 2, &axes, 1, 1});
  EXPECT_SUCCESS(p, kopt_build_return(p, (KoptValue[]){first, first + 1}, 2));
}

/* x < limits && keep ? x : limits, with both kinds of constant. */
static void build_clip(KoptProgram *p) {
  kopt_build_function(p, "clip");
  KoptType type = {"f32", 1, six};
  KoptValue x = kopt_build_argument(p, type);
  KoptValue limits = kopt_build_constant(p, type, (float[]){9, 9, 1, 1, 9, 9}, 6 * sizeof(float));
  KoptValue keep = kopt_build_constant(p, (KoptType){"i1", 1, six}, (char[]){1, 1, 1, 1, 0, 1}, 6);
  KoptValue both[] = {kopt_build_compare(p, "olt", x, limits), keep};
  KoptValue choice[] = {kopt_build_map(p, "arith.andi", both, 2, nullptr), x, limits};
  KoptValue y = kopt_build_map(p, "arith.select", choice, 3, nullptr);
  EXPECT_SUCCESS(p, kopt_build_return(p, &y, 1));
}

/* Doubles a strided list of any length, three times over. */
static void build_loop(KoptProgram *p) {
  kopt_build_function(p, "loop");
  KoptType type = {"f32", 1, any};
  KoptValue x = kopt_build_argument(p, type);
  kopt_build_mark(p, x, (KoptAttribute){"kopt.strided", .flag = true});
  KoptValue operands[] = {kopt_build_int(p, index_type, 0), kopt_build_int(p, index_type, 3),
                          kopt_build_int(p, index_type, 1), x};
  kopt_build_open_region(p);
  kopt_build_argument(p, index_type);
  KoptValue carried = kopt_build_argument(p, type);
  KoptAttribute flags = {"fastmath", .text = "nnan,contract"};
  KoptValue doubled = kopt_build_op(
      p, &(KoptOp){"arith.addf", (KoptValue[]){carried, carried}, 2, &type, 1, &flags, 1, 0});
  kopt_build_close_region(p, &doubled, 1);
  KoptValue y = kopt_build_op(p, &(KoptOp){"scf.for", operands, 4, &type, 1, .region_count = 1});
  EXPECT_SUCCESS(p, kopt_build_return(p, &y, 1));
}

static void test_results(KoptProgram *p) {
  build_statistics(p);
  build_clip(p);
  build_loop(p);
  Loaded loaded = load_on_cpu(p);
  alignas(16) float x[] = {1, 5, 3, -4, -2, -6}, y[6], z[4];
  DLTensor input = floats(x, 1, (int64_t[]){6});

  DLTensor rows[] = {floats(y, 1, (int64_t[]){2}), floats(z, 1, (int64_t[]){2})};
  call(loaded, "statistics", &input, 1, rows, 2);
  EXPECT(y[0] == 5 && y[1] == -2 && z[0] == 9 && z[1] == -12);

  DLTensor output = floats(y, 1, (int64_t[]){6});
  call(loaded, "clip", &input, 1, &output, 1);
  EXPECT(y[0] == 1 && y[1] == 5 && y[2] == 1 && y[3] == -4 && y[4] == 9 && y[5] == -6);

  input.shape[0] = output.shape[0] = 3;
  input.strides = (int64_t[]){2};
  call(loaded, "loop", &input, 1, &output, 1);
  EXPECT(y[0] == 8 && y[1] == 24 && y[2] == -16);
  unload(loaded);
}

/* The first error must be the one that the function's return still reports. */
#define EXPECT_REFUSAL(step, words)                                                                \
  do {                                                                                             \
    kopt_build_function(p, "f");                                                                   \
    KoptValue x = kopt_build_argument(p, f32);                                                     \
    step;                                                                                          \
    EXPECT_ERROR(p, kopt_build_return(p, &x, 1), words);                                           \
  } while (0)

static void test_misuse(KoptProgram *p) {
  EXPECT_ERROR(p, kopt_build_argument(p, f32), "no function is being built");
  EXPECT_ERROR(p, kopt_build_function(p, nullptr), "needs a name");
  EXPECT_REFUSAL(x = 7, "7 is not a value");
  EXPECT_REFUSAL(kopt_build_argument(p, (KoptType){}), "no element");
  EXPECT_REFUSAL(kopt_build_argument(p, (KoptType){"none", 0, nullptr}), "not an element type");
  EXPECT_REFUSAL(kopt_build_argument(p, (KoptType){"f32", 1, nullptr}), "needs a shape");
  EXPECT_REFUSAL(kopt_build_argument(p, (KoptType){"f32", 1, (int64_t[]){-2}}), "extent -2");
  EXPECT_REFUSAL(kopt_build_float(p, index_type, 1), "not a float type");
  EXPECT_REFUSAL(kopt_build_float(p, (KoptType){"f32", 1, any}, 1), "static shape");
  EXPECT_REFUSAL(kopt_build_constant(p, (KoptType){"f32", 1, six}, "", 1), "24 bytes");
  EXPECT_REFUSAL(kopt_build_map(p, "math.nothing", &x, 1, nullptr), "not an op");
  EXPECT_REFUSAL(kopt_build_map(p, "math.exp", nullptr, 1, nullptr), "not a value");
  EXPECT_REFUSAL(kopt_build_compare(p, "slt", x, x), "not a predicate on floats");
  EXPECT_REFUSAL(kopt_build_op(p, &(KoptOp){"scf.if", .region_count = 2}), "takes 2 regions");
  EXPECT_REFUSAL(kopt_build_close_region(p, nullptr, 0), "no region is open");
  EXPECT_REFUSAL(kopt_build_open_region(p), "still open");
  EXPECT_REFUSAL((kopt_build_open_region(p), x = kopt_build_argument(p, f32),
                  kopt_build_close_region(p, &x, 1), kopt_build_map(p, "math.exp", &x, 1, nullptr)),
                 "region that is closed");
  EXPECT_REFUSAL(
      (kopt_build_location(p, "user.txt", 3, 9), kopt_build_map(p, "arith.addi", &x, 1, nullptr)),
      "user.txt:3:9: error: 'arith.addi' op");

  EXPECT_SUCCESS(p, kopt_build_function(p, "f") && kopt_build_return(p, nullptr, 0));
  EXPECT_REFUSAL((void)0, "already has a function 'f'");
}

static void random_step(KoptProgram *p, unsigned *seed, KoptValue *last) {
  static const char *const names[] = {
      "arith.addf",     "arith.select",   "arith.constant",  "arith.cmpi",       "math.exp",
      "scf.for",        "scf.if",         "scf.while",       "scf.yield",        "cf.assert",
      "tensor.dim",     "tensor.extract", "ktensor.reduce",  "ktensor.scan",     "ktensor.view",
      "ktensor.gather", "ktensor.pad",    "ktensor.permute", "ktensor.contract", "ktensor.iota"};
  static const char *const attributes[] = {"axes", "axis", "value", "predicate", "low", "left"};
  const KoptType types[] = {f32,
                            index_type,
                            {"i1", KOPT_SCALAR, nullptr},
                            {"f32", 1, six},
                            {"i32", 1, any},
                            {"f32", 2, two_by_three}};
#define BELOW(count) (rand_r(seed) % (int)(count))
  KoptValue values[] = {1 + BELOW(*last), 1 + BELOW(*last), 1 + BELOW(*last), 1 + BELOW(*last)},
            made = 0;
  KoptAttribute attribute = {attributes[BELOW(6)], .list = BELOW(2) ? (int64_t[]){0, 1} : nullptr};
  attribute.count = attribute.list ? BELOW(3) : 0;
  int regions = BELOW(3) ? 0 : 1 + BELOW(2);
  for (int i = 0; i < regions; i++) {
    kopt_build_open_region(p);
    for (int j = BELOW(3); j > 0; j--)
      values[0] = kopt_build_argument(p, types[BELOW(6)]);
    kopt_build_close_region(p, values, BELOW(3));
    values[0] = 1;
  }
  if (!regions && BELOW(3) == 0)
    made =
        BELOW(2) ? kopt_build_argument(p, types[BELOW(6)]) : kopt_build_pack(p, values, BELOW(3));
  else
    made = kopt_build_op(p, &(KoptOp){names[BELOW(sizeof names / sizeof *names)], values, BELOW(5),
                                      &types[BELOW(5)], BELOW(3), &attribute, BELOW(2), regions});
  *last = made > 0 ? made : *last;
}

/* Ops with random operands, types and regions end in a function or in an error. */
static void test_random_ops(KoptProgram *p) {
  unsigned seed = 1;
  int accepted = 0;
  for (int round = 0; round < 20000; round++) {
    EXPECT(parse_text(p, "") && kopt_build_function(p, "f"));
    KoptValue last = kopt_build_argument(p, f32);
    for (int i = 0; i <= round % 4; i++)
      random_step(p, &seed, &last);
    bool built = kopt_build_return(p, &last, 1);
    EXPECT(built == !*kopt_program_error(p));
    accepted += built;
  }
  EXPECT(accepted > 100);
}

int main() {
  void (*const tests[])(KoptProgram *) = {test_misuse, test_random_ops, test_results};
  for (size_t i = 0; i < sizeof tests / sizeof *tests; i++) {
    KoptProgram *program = kopt_program_create();
    tests[i](program);
    kopt_build_function(program, "unfinished");
    kopt_program_destroy(program);
  }
}
