/* The FMI 2.0 co-simulation interface. Each instance owns all that it changes. */
#include <stdlib.h>

#include "fmi2Functions.h"
#include "plant.h"

typedef struct {
  Plant plant;
  double start_time;
  int running, ended;
} State;

typedef struct {
  State state;
  fmi2CallbackLogger logger;
  fmi2ComponentEnvironment environment;
  char name[];
} Instance;

#define STATE(c) (&((Instance *)(c))->state)

static fmi2Status report(fmi2Component c, fmi2Status status, const char *message) {
  const Instance *self = c;
  if (self->logger) self->logger(self->environment, self->name, status, "logAll", message);
  return status;
}

static fmi2Status none_exist(fmi2Component c, const void *references, size_t count,
                             const void *values) {
  (void)references, (void)values;
  return count ? report(c, fmi2Error, "there is no such variable") : fmi2OK;
}

static fmi2Status unsupported(fmi2Component c) {
  return report(c, fmi2Error, "this FMU does not declare that capability");
}

/* Life cycle */

const char *fmi2GetTypesPlatform(void) { return fmi2TypesPlatform; }
const char *fmi2GetVersion(void) { return fmi2Version; }

fmi2Component fmi2Instantiate(fmi2String name, fmi2Type type, fmi2String guid, fmi2String resources,
                              const fmi2CallbackFunctions *callbacks, fmi2Boolean visible,
                              fmi2Boolean logging) {
  Instance *self = name && callbacks ? calloc(1, sizeof *self + strlen(name) + 1) : NULL;
  (void)resources, (void)visible, (void)logging;
  if (!self) return NULL;
  memcpy(self->name, name, strlen(name));
  self->logger = callbacks->logger;
  self->environment = callbacks->componentEnvironment;
  if (type != fmi2CoSimulation || !guid || strcmp(guid, GUID) != 0) {
    report(self, fmi2Error, "this is for co-simulation, under the GUID in its own description");
    free(self);
    return NULL;
  }
  fmi2Reset(self);
  return self;
}

void fmi2FreeInstance(fmi2Component c) { free(c); }

fmi2Status fmi2Reset(fmi2Component c) {
  memset(STATE(c), 0, sizeof(State));
  plant_reset(&STATE(c)->plant);
  return fmi2OK;
}

fmi2Status fmi2SetDebugLogging(fmi2Component c, fmi2Boolean on, size_t count,
                               const fmi2String categories[]) {
  (void)c, (void)on, (void)count, (void)categories;
  return fmi2OK; /* Only failures are logged, and those always. */
}

fmi2Status fmi2SetupExperiment(fmi2Component c, fmi2Boolean has_tolerance, fmi2Real tolerance,
                               fmi2Real start, fmi2Boolean has_stop, fmi2Real stop) {
  (void)has_tolerance, (void)tolerance, (void)has_stop, (void)stop;
  STATE(c)->start_time = start;
  return fmi2OK;
}

fmi2Status fmi2EnterInitializationMode(fmi2Component c) {
  (void)c;
  return fmi2OK;
}

fmi2Status fmi2ExitInitializationMode(fmi2Component c) {
  const char *fault = plant_start(&STATE(c)->plant);
  STATE(c)->running = !fault;
  return fault ? report(c, fmi2Error, fault) : fmi2OK;
}

fmi2Status fmi2Terminate(fmi2Component c) {
  STATE(c)->ended = 1;
  return fmi2OK;
}

/* Stepping */

fmi2Status fmi2DoStep(fmi2Component c, fmi2Real now, fmi2Real step, fmi2Boolean no_going_back) {
  State *state = STATE(c);
  const double time = now - state->start_time;
  const char *ending;

  (void)no_going_back;
  if (!state->running || state->ended) return report(c, fmi2Error, "the flight is not under way");
  if (!(step >= 0 && step < HUGE_VAL && fabs(time - state->plant.time) < first_memory[SLOT_STEP]))
    return report(c, fmi2Error, "a step must go forward, from where the last one ended");
  ending = plant_advance(&state->plant, time + step);
  state->ended = ending != NULL;
  return ending ? report(c, fmi2Discard, ending) : fmi2OK;
}

fmi2Status fmi2GetRealStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Real *value) {
  if (kind != fmi2LastSuccessfulTime) return fmi2Discard;
  *value = STATE(c)->start_time + STATE(c)->plant.time;
  return fmi2OK;
}

fmi2Status fmi2GetBooleanStatus(fmi2Component c, const fmi2StatusKind kind, fmi2Boolean *value) {
  if (kind != fmi2Terminated) return fmi2Discard;
  *value = STATE(c)->ended;
  return fmi2OK;
}

/* Variables */

fmi2Status fmi2GetReal(fmi2Component c, const fmi2ValueReference references[], size_t count,
                       fmi2Real values[]) {
  Plant *plant = &STATE(c)->plant;
  if (!STATE(c)->running) plant_start(plant);
  for (size_t i = 0; i < count; i++) {
    if (references[i] >= VARIABLES) return none_exist(c, references, count, values);
    values[i] = plant->values[references[i]];
  }
  return fmi2OK;
}

fmi2Status fmi2SetReal(fmi2Component c, const fmi2ValueReference references[], size_t count,
                       const fmi2Real values[]) {
  const fmi2ValueReference settable = COMMANDS + (STATE(c)->running ? WINDS : PARAMETERS);
  for (size_t i = 0; i < count; i++) {
    if (references[i] >= settable)
      return report(c, fmi2Error, "only inputs can be set and, before the start, parameters");
    if (!(fabs(values[i]) < HUGE_VAL)) /* For Windows, isfinite would need MinGW's library. */
      return report(c, fmi2Error, "a value must be a finite number");
    STATE(c)->plant.values[references[i]] = values[i];
  }
  return fmi2OK;
}

fmi2Status fmi2GetInteger(fmi2Component c, const fmi2ValueReference references[], size_t count,
                          fmi2Integer values[]) {
  for (size_t i = 0; i < count; i++) {
    if (references[i] != 0) return none_exist(c, references, count, values);
    values[i] = STATE(c)->plant.seed;
  }
  return fmi2OK;
}

fmi2Status fmi2SetInteger(fmi2Component c, const fmi2ValueReference references[], size_t count,
                          const fmi2Integer values[]) {
  for (size_t i = 0; i < count; i++) {
    if (references[i] != 0 || values[i] < 0 || STATE(c)->running)
      return report(c, fmi2Error, "the seed is zero or more, and is set before the start");
    STATE(c)->plant.seed = values[i];
  }
  return fmi2OK;
}

#define NO_VARIABLES(function, Type)                                                    \
  fmi2Status function(fmi2Component c, const fmi2ValueReference references[], size_t n, \
                      Type values[]) {                                                  \
    return none_exist(c, references, n, values);                                        \
  }
NO_VARIABLES(fmi2GetBoolean, fmi2Boolean)
NO_VARIABLES(fmi2SetBoolean, const fmi2Boolean)
NO_VARIABLES(fmi2GetString, fmi2String)
NO_VARIABLES(fmi2SetString, const fmi2String)

/* Going back in time */

fmi2Status fmi2GetFMUstate(fmi2Component c, fmi2FMUstate *saved) {
  if (!*saved && !(*saved = malloc(sizeof(State)))) return report(c, fmi2Error, "out of memory");
  memcpy(*saved, STATE(c), sizeof(State));
  return fmi2OK;
}

fmi2Status fmi2SetFMUstate(fmi2Component c, fmi2FMUstate saved) {
  memcpy(STATE(c), saved, sizeof(State));
  return fmi2OK;
}

fmi2Status fmi2FreeFMUstate(fmi2Component c, fmi2FMUstate *saved) {
  (void)c;
  if (saved) free(*saved), *saved = NULL;
  return fmi2OK;
}

/* What the standard requires to exist, and this FMU does not offer */

#define NO_STATUS(function, Type)                                                \
  fmi2Status function(fmi2Component c, const fmi2StatusKind kind, Type *value) { \
    (void)c, (void)kind, (void)value;                                            \
    return fmi2Discard;                                                          \
  }
NO_STATUS(fmi2GetStatus, fmi2Status)
NO_STATUS(fmi2GetIntegerStatus, fmi2Integer)
NO_STATUS(fmi2GetStringStatus, fmi2String)

fmi2Status fmi2CancelStep(fmi2Component c) { return unsupported(c); }

fmi2Status fmi2SerializedFMUstateSize(fmi2Component c, fmi2FMUstate saved, size_t *size) {
  return (void)saved, (void)size, unsupported(c);
}

fmi2Status fmi2SerializeFMUstate(fmi2Component c, fmi2FMUstate saved, fmi2Byte bytes[], size_t n) {
  return (void)saved, (void)bytes, (void)n, unsupported(c);
}

fmi2Status fmi2DeSerializeFMUstate(fmi2Component c, const fmi2Byte bytes[], size_t n,
                                   fmi2FMUstate *saved) {
  return (void)bytes, (void)n, (void)saved, unsupported(c);
}

fmi2Status fmi2GetDirectionalDerivative(fmi2Component c, const fmi2ValueReference unknown[],
                                        size_t m, const fmi2ValueReference known[], size_t n,
                                        const fmi2Real seed[], fmi2Real result[]) {
  return (void)unknown, (void)m, (void)known, (void)n, (void)seed, (void)result, unsupported(c);
}

fmi2Status fmi2SetRealInputDerivatives(fmi2Component c, const fmi2ValueReference references[],
                                       size_t n, const fmi2Integer order[],
                                       const fmi2Real values[]) {
  return (void)references, (void)n, (void)order, (void)values, unsupported(c);
}

fmi2Status fmi2GetRealOutputDerivatives(fmi2Component c, const fmi2ValueReference references[],
                                        size_t n, const fmi2Integer order[], fmi2Real values[]) {
  return (void)references, (void)n, (void)order, (void)values, unsupported(c);
}
