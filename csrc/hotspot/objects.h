/* Java objects, read as part of a sample. */
#pragma once

#include "include/hotspot.h"

/* A reference as a frame holds it, as a field holds it, and as a root outside the heap holds it. */
typedef enum { HS_IN_STACK, HS_IN_FIELD, HS_IN_ROOT } hs_reference_kind;

/* With `current`, fails for a reference that the collector has not brought up to date. */
pu_reason hs_read_reference(const pu_hotspot_object_layout *layout, const pu_sample *sample, uint64_t at,
                            hs_reference_kind kind, bool current, uint64_t *object);
pu_reason hs_read_class(const pu_hotspot_object_layout *layout, const pu_sample *sample, uint64_t object,
                        uint64_t *class);
