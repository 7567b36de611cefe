#define DEPTH 1
