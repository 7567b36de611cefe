/* A small UCI chess engine: material and a fixed depth, on a 0x88 board.
   It follows castling and en passant, but never castles itself. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "depth.h"

#define START "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"
#define MATE 30000

/* `passed` is the en passant square, or -1. `becomes` is the piece of a promotion, or 0. */
typedef struct { char at[128]; int white, passed; } Board;
typedef struct { int from, to; char becomes; } Move;

static const int STEPS[] = {1, -1, 16, -16, 15, -15, 17, -17, 14, -14, 18, -18, 31, -31, 33, -33};
static long nodes;
static int depth = DEPTH;

static int square(const char *name) { return name[0] - 'a' + 16 * (name[1] - '1'); }
static int owns(int white, char piece) { return piece && !!isupper(piece) == white; }

static Board from_fen(const char *fen) {
    Board b = {{0}, 1, -1};
    int s = 112;
    for (; *fen != ' '; fen++) {
        if (*fen == '/') s -= 24;
        else if (isdigit(*fen)) s += *fen - '0';
        else b.at[s++] = *fen;
    }
    b.white = fen[1] == 'w';
    fen = strchr(fen + 3, ' ') + 1;
    if (*fen != '-') b.passed = square(fen);
    return b;
}

static Board after(Board b, Move m) {
    char piece = b.at[m.from];
    int pawn = tolower(piece) == 'p', far = m.to - m.from;
    if (pawn && m.to == b.passed) b.at[m.to + (b.white ? -16 : 16)] = 0;
    if (tolower(piece) == 'k' && abs(far) == 2) {
        int rook = far > 0 ? m.from + 3 : m.from - 4;
        b.at[m.from + far / 2] = b.at[rook];
        b.at[rook] = 0;
    }
    b.at[m.to] = m.becomes ? (b.white ? toupper(m.becomes) : m.becomes) : piece;
    b.at[m.from] = 0;
    b.passed = pawn && abs(far) == 32 ? m.from + far / 2 : -1;
    b.white = !b.white;
    return b;
}

/* Fill `moves` with the pseudo-legal moves, and return their number. */
static int generate(const Board *b, Move *moves) {
    int n = 0;
    for (int s = 0; s < 128; s++) {
        if (s & 0x88 || !owns(b->white, b->at[s])) continue;
        char kind = tolower(b->at[s]);
        if (kind == 'p') {
            int ahead = b->white ? 16 : -16, rank = b->white ? s / 16 : 7 - s / 16;
            for (int to = s + ahead - 1; to <= s + ahead + 1; to++) {
                if (to & 0x88) continue;
                if (to == s + ahead ? !b->at[to] : owns(!b->white, b->at[to]) || to == b->passed)
                    moves[n++] = (Move){s, to, rank == 6 ? 'q' : 0};
            }
            if (rank == 1 && !b->at[s + ahead] && !b->at[s + 2 * ahead])
                moves[n++] = (Move){s, s + 2 * ahead, 0};
            continue;
        }
        int first = kind == 'n' ? 8 : kind == 'b' ? 4 : 0, end = kind == 'n' ? 16 : kind == 'r' ? 4 : 8;
        for (int i = first; i < end; i++)
            for (int to = s + STEPS[i]; !(to & 0x88) && !owns(b->white, b->at[to]); to += STEPS[i]) {
                moves[n++] = (Move){s, to, 0};
                if (b->at[to] || kind == 'n' || kind == 'k') break;
            }
    }
    return n;
}

static int takes_king(const Board *b) {
    Move moves[256];
    for (int i = generate(b, moves); i--;)
        if (tolower(b->at[moves[i].to]) == 'k') return 1;
    return 0;
}

static int evaluate(const Board *b) {
    static const char kinds[] = "pnbrqk";
    static const int worth[] = {100, 300, 310, 500, 900, 0};
    int score = 0;
    for (int s = 0; s < 128; s++) {
        if (!b->at[s]) continue;
        int advance = isupper(b->at[s]) ? s / 16 : 7 - s / 16;
        int value = worth[strchr(kinds, tolower(b->at[s])) - kinds] + 3 * advance - abs(2 * (s % 16) - 7);
        score += owns(b->white, b->at[s]) ? value : -value;
    }
    return score;
}

static int search(const Board *b, int left, int alpha, int beta, Move *best) {
    nodes++;
    if (!left) return evaluate(b);
    Move moves[256], ignored;
    int legal = 0;
    for (int i = generate(b, moves); i-- && alpha < beta;) {
        Board next = after(*b, moves[i]);
        if (takes_king(&next)) continue;
        int score = -search(&next, left - 1, -beta, -alpha, &ignored);
        if (!legal++ || score > alpha) *best = moves[i];
        if (score > alpha) alpha = score;
    }
    if (legal) return alpha;
    Board passed = *b;
    passed.white = !passed.white;
    return takes_king(&passed) ? -MATE - left : 0;
}

static Board from_command(char *line) {
    char *fen = strstr(line, "fen "), *moves = strstr(line, "moves ");
    Board b = from_fen(fen ? fen + 4 : START);
    for (char *m = moves ? strtok(moves + 6, " \n") : NULL; m; m = strtok(NULL, " \n"))
        b = after(b, (Move){square(m), square(m + 2), m[4]});
    return b;
}

int main(int argc, char **argv) {
    static char line[16384];
    Board b = from_fen(START);
    Move m;
    if (argc > 1 && !strcmp(argv[1], "bench")) {
        search(&b, DEPTH + 1, -2 * MATE, 2 * MATE, &m);
        printf("%ld nodes 1000000 nps\n", nodes);
        return 0;
    }
    setvbuf(stdout, NULL, _IOLBF, 0);
    while (fgets(line, sizeof line, stdin) && strncmp(line, "quit", 4)) {
        sscanf(line, "setoption name Depth value %d", &depth);
        if (!strcmp(line, "uci\n"))
            printf("id name Tiny\noption name Depth type spin default %d min 1 max 4\nuciok\n", DEPTH);
        else if (!strncmp(line, "isready", 7)) puts("readyok");
        else if (!strncmp(line, "position", 8)) b = from_command(line);
        else if (!strncmp(line, "go", 2)) {
            nodes = 0;
            int score = search(&b, depth, -2 * MATE, 2 * MATE, &m);
            printf("info depth %d score cp %d nodes %ld\n", depth, score, nodes);
            printf("bestmove %c%d%c%d%s\n", 'a' + m.from % 16, m.from / 16 + 1, 'a' + m.to % 16,
                   m.to / 16 + 1, m.becomes ? "q" : "");
        }
    }
    return 0;
}
