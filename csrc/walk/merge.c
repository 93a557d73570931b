#include "include/merge.h"

static int64_t find_fall(const uint64_t *addresses, size_t first, size_t end) {
    for (size_t i = first + 1; i < end; i++)
        if (addresses[i] < addresses[i - 1])
            return (int64_t)i;
    return -1;
}

static int64_t find_rise(const uint64_t *addresses, size_t first, size_t end) {
    uint64_t last = UINT64_MAX;
    for (size_t i = first; i < end; i++) {
        if (addresses[i] > last)
            return (int64_t)i;
        if (addresses[i] > PU_MERGE_DROPPED)
            last = addresses[i];
    }
    return -1;
}

int64_t pu_merge_find_disorder(const pu_merge_input *input) {
    size_t first_label = input->native_count + input->js_count;
    int64_t found = find_fall(input->addresses, 0, input->native_count);
    if (found < 0)
        found = find_fall(input->addresses, input->native_count, first_label);
    return found < 0 ? find_rise(input->addresses, first_label, first_label + input->label_count) : found;
}

static void inherit_addresses(uint64_t *labels, size_t count) {
    uint64_t last = UINT64_MAX;
    for (size_t i = 0; i < count; i++) {
        if (labels[i] == PU_MERGE_INHERITED)
            labels[i] = last;
        else if (labels[i] != PU_MERGE_DROPPED)
            last = labels[i];
    }
}

size_t pu_merge(const pu_merge_input *input, uint32_t *order) {
    const uint64_t *addresses = input->addresses;
    const size_t native_end = input->native_count, js_end = native_end + input->js_count;
    size_t native = 0, js = native_end, labels_end = js_end + input->label_count, count = 0;
    inherit_addresses(input->addresses + js_end, input->label_count);
    while (js < js_end || labels_end > js_end) {
        bool has_label = labels_end > js_end;
        if (has_label && addresses[labels_end - 1] == PU_MERGE_DROPPED) {
            labels_end--;
            continue;
        }
        size_t next = js < js_end && (!has_label || addresses[js] <= addresses[labels_end - 1]) ? js++ : --labels_end;
        for (; native < native_end && addresses[native] <= addresses[next]; native++)
            if (addresses[native] != addresses[next])
                order[count++] = (uint32_t)native;
        order[count++] = (uint32_t)next;
    }
    while (native < native_end)
        order[count++] = (uint32_t)native++;
    return count;
}
