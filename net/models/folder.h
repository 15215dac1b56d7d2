/* Finds the models in a folder, by what the files hold and not by their extensions. */
#ifndef NET_MODELS_FOLDER_H
#define NET_MODELS_FOLDER_H

#include "net/models/stored.h"

enum { MAX_FOLDER_FILES = 4096 };

/* Hashes of the warnings of one scan, which the next does not repeat. */
typedef struct {
    uint64_t hashes[MAX_FOLDER_FILES];
    size_t count;
} Warnings;

typedef struct {
    const StoreOptions *options;
    bool scanned;
    Warnings earlier, latest;
} Folder;

/* Checks only that options->folder is one. */
MUST_USE bool folder_open(Folder *folder, const StoreOptions *options, Error *err);

typedef struct {
    Stored *models[MAX_MODELS]; /* in the order of their files' names */
    bool is_new[MAX_MODELS];
    size_t count;
    bool changed;
} Listing;

/* Keeps the models of `known` whose files are as they were, opens the others, and logs what it
 * skips. Two files with one name, or no model at all, fail the first scan; later the newcomer is
 * skipped, and the folder may be empty. */
MUST_USE bool folder_scan(Folder *folder, const Catalog *known, Listing *out, Error *err);
/* Closes the new ones. */
void listing_discard(Listing *listing);

#endif
