/* Sites, identities and names are known by ids that nothing counts, so those of dead code cannot be freed one by one.
 * Once they outnumber the living, the walkers are replaced, and learn again what is still in use. The same goes
 * for threads. */
#include "record/recorder.h"
#include "walk/walker.h"

/* Each stands for well under a kilobyte. */
enum { MOST_DEAD_IDENTITIES = 4096, MOST_DEAD_THREADS = 256 };

static bool is_mostly_dead(size_t identities, size_t dead) {
    return dead > PU_MAX(MOST_DEAD_IDENTITIES, identities / 2);
}

bool pu_walker_holds_dead_code(const pu_walker *walker) {
    return is_mostly_dead(walker->identities.all.count, walker->identities.retired_count);
}

bool pu_recorder_holds_dead_code(const pu_recorder *recorder) {
    size_t all = 0, dead = 0;
    PU_EACH (process, recorder->processes) {
        if ((*process)->walker) {
            all += (*process)->walker->identities.all.count;
            dead += (*process)->walker->identities.retired_count;
        }
    }
    return is_mostly_dead(all, dead);
}

static void forget_names(pu_recorder *recorder) {
    pu_names *old = pu_names_move_out(recorder->names);
    PU_EACH (process, recorder->processes) {
        PU_EACH (task, (*process)->tasks) {
            pu_trail_carry_over((*task)->running, recorder->names, old);
            pu_trail_carry_over((*task)->blocked, recorder->names, old);
        }
    }
    pu_map_clear(&recorder->kernel.runs);
    pu_names_destroy(old);
}

void pu_recorder_renew(pu_recorder *recorder, bool forgets_names) {
    if (forgets_names)
        forget_names(recorder);
    PU_EACH (at, recorder->processes) {
        pu_process *process = *at;
        if (!process->walker)
            continue;
        const bool has_seen_a_method_die = process->walker->has_seen_a_method_die;
        pu_program_detach(recorder, process);
        pu_program_attach(recorder, process);
        if (process->walker)
            process->walker->has_seen_a_method_die = has_seen_a_method_die;
    }
}

bool pu_shed_threads(pu_store *store, size_t living) {
    size_t count;
    pu_store_threads(store, &count);
    if (count <= 2 * living + MOST_DEAD_THREADS)
        return false;
    pu_store_forget_threads(store);
    return true;
}

bool pu_recorder_shed_threads(pu_recorder *recorder) {
    if (!pu_shed_threads(recorder->store, recorder->task_by_tid.count))
        return false;
    PU_EACH (process, recorder->processes) {
        (*process)->exited_threads = -1;
        PU_EACH (task, (*process)->tasks)
            (*task)->thread = -1;
    }
    return true;
}
