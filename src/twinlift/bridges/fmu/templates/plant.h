/* One flight of the model: start it, and move it on. It knows nothing of FMI. */
#include <stdint.h>
#include <string.h>

#include "model.h"

typedef struct {
  double values[VARIABLES], memory[SLOTS];
  double time; /* Since the start. It may lie between two steps. */
  int seed;
  uint64_t random;
} Plant;

/* SplitMix64 (Steele, Lea and Flood, 2014), as a number strictly between 0 and 1. */
static double uniform(uint64_t *state) {
  uint64_t z = *state += UINT64_C(0x9E3779B97F4A7C15);
  z = (z ^ (z >> 30)) * UINT64_C(0xBF58476D1CE4E5B9);
  z = (z ^ (z >> 27)) * UINT64_C(0x94D049BB133111EB);
  return ((double)((z ^ (z >> 31)) >> 12) + 0.5) / 4503599627370496.0;
}

/* Box and Muller's transform. */
static double normal(uint64_t *state) {
  const double radius = sqrt(-2 * log(uniform(state)));
  return radius * cos(6.283185307179586 * uniform(state));
}

static void tick_clocks(Plant *plant) {
  double draws[MOST_DRAWS];
  for (int c = 0; clocks[c].stage; c++) {
    if ((long long)plant->memory[SLOT_COUNT] % clocks[c].period) continue;
    for (int i = 0; i < clocks[c].draws; i++) draws[i] = normal(&plant->random);
    clocks[c].stage(plant->memory, draws);
  }
}

static void turn_knobs(Plant *plant) {
  for (int i = 0; i < KNOBS; i++) plant->memory[knob_slots[i]] = plant->values[COMMANDS + i];
  stage_setup(plant->memory, NULL);
}

static void plant_reset(Plant *plant) {
  memset(plant, 0, sizeof *plant);
  memcpy(plant->values, first_values, sizeof first_values);
  plant->seed = FIRST_SEED;
}

/* Go to the start, with the knobs as they stand. Returns NULL, or why they are refused. */
static const char *plant_start(Plant *plant) {
  double fault;
  memcpy(plant->memory, first_memory, sizeof first_memory);
  plant->random = (uint64_t)plant->seed;
  turn_knobs(plant);
  stage_start(plant->memory, NULL);
  check(plant->memory, &fault);
  tick_clocks(plant);
  observe(plant->memory, plant->values + COMMANDS + KNOBS);
  return fault != 0 ? faults[(int)fault] : NULL;
}

/* Hold the inputs until `time`. Returns NULL, or why the flight has ended before it. */
static const char *plant_advance(Plant *plant, double time) {
  double *memory = plant->memory, *outputs = plant->values + COMMANDS + KNOBS;
  const double step = memory[SLOT_STEP], steps = floor(time / step + 1e-4);

  turn_knobs(plant);
  stage_control(memory, plant->values);
  while (memory[SLOT_COUNT] < steps && memory[SLOT_HALT] == 0) {
    stage_advance(memory, NULL);
    tick_clocks(plant);
  }
  plant->time = memory[SLOT_HALT] == 0 ? time : memory[SLOT_TIME];
  if (plant->time - memory[SLOT_TIME] > 1e-4 * step) {
    /* Between two steps, a copy takes a short one. The clocks need the flight to stay on its grid. */
    double ahead[SLOTS];
    memcpy(ahead, memory, sizeof ahead);
    ahead[SLOT_STEP] = time - memory[SLOT_TIME];
    stage_setup(ahead, NULL);
    stage_advance(ahead, NULL);
    ahead[SLOT_TIME] = time;
    observe(ahead, outputs);
  } else {
    observe(memory, outputs);
  }
  return halts[(int)memory[SLOT_HALT]];
}
