#include "int/model/routing.h"

#include <math.h>

#include "tests/harness.h"

#define ONE (INT64_C(1) << VALUE_FRACTION_BITS)

static const ModelSpec *spec_of(size_t experts, size_t chosen, bool among_chosen)
{
    static ModelSpec spec;
    spec.experts = experts;
    spec.chosen_experts = chosen;
    spec.weights_among_chosen = among_chosen;
    return &spec;
}

TEST(routing_gives_a_tie_to_the_lower_expert)
{
    Route routes[3];
    routes_choose(spec_of(6, 3, true), (const Value[]){ 4, 5, -1, 5, 5, 5 }, routes);
    CHECK(routes[0].expert == 1 && routes[1].expert == 3 && routes[2].expert == 4);
    routes_choose(spec_of(4, 2, false), (const Value[]){ 0, 0, 0, 0 }, routes);
    CHECK(routes[1].expert == 1 && routes[0].weight == ONE / 4 && routes[1].weight == ONE / 4);
}

TEST(routing_weights_are_the_softmax_and_add_up_to_one)
{
    for (int round = 0; round < 300; round++) {
        size_t experts = (size_t)test_random_range(1, round % 10 ? 40 : MAX_EXPERTS);
        size_t chosen =
            (size_t)test_random_range(1, (int64_t)MIN(experts, (size_t)MAX_CHOSEN_EXPERTS));
        int64_t spread = round % 7 ? 4 * ONE : VALUE_LIMIT;
        bool among_chosen = round % 2;
        Value scores[MAX_EXPERTS], top = -VALUE_LIMIT, sum = 0;
        for (size_t e = 0; e < experts; e++) {
            scores[e] = test_random_range(-spread, spread);
            top = MAX(top, scores[e]);
        }
        Route routes[MAX_CHOSEN_EXPERTS];
        routes_choose(spec_of(experts, chosen, among_chosen), scores, routes);
        double total = 0;
        for (size_t i = 0; i < (among_chosen ? chosen : experts); i++)
            total += exp((double)(scores[among_chosen ? routes[i].expert : i] - top) / ONE);
        for (size_t i = 0; i < chosen; i++) {
            size_t better = 0;
            for (size_t e = 0; e < experts; e++)
                better += scores[e] > scores[routes[i].expert];
            CHECK(better < chosen && (!i || routes[i - 1].expert < routes[i].expert));
            double expected = exp((double)(scores[routes[i].expert] - top) / ONE) / total;
            CHECK(fabs((double)routes[i].weight / ONE - expected) < 4e-6);
            sum += routes[i].weight;
        }
        CHECK(among_chosen ? sum == ONE : sum <= ONE);
    }
}

TEST(routing_weighs_a_shared_expert_by_the_logistic_function)
{
    CHECK_EQ(route_shared_weight(0), ONE / 2);
    for (Value score = -30 * ONE; score < 30 * ONE; score += ONE / 7)
        CHECK(fabs((double)route_shared_weight(score) / ONE - 1 / (1 + exp((double)-score / ONE))) <
              1e-6);
    CHECK(route_shared_weight(VALUE_LIMIT) >= ONE - 1 && route_shared_weight(-VALUE_LIMIT) <= 1);
}
