// For memory that other threads or processes change.
#pragma once

#define LOAD(place) __atomic_load_n(&(place), __ATOMIC_ACQUIRE)
#define STORE(place, value) __atomic_store_n(&(place), value, __ATOMIC_RELEASE)
#define SWAP_IF(place, expected, value) __sync_bool_compare_and_swap(&(place), expected, value)
#define INCREMENT(place) __atomic_fetch_add(&(place), 1, __ATOMIC_RELAXED)
