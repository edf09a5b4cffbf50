#include "analysis/placement/placement.h"

#include <algorithm>

#include "analysis/placement/degrees.h"
#include "analysis/placement/rank.h"
#include "analysis/support/error.h"

namespace tidemark {

void RankProgram::whenMade(TensorId tensor, std::function<Value(Value)> change) const {
    const OpId maker = step.graph->tensors[tensor].producer;
    if (!maker) return;
    const std::vector<TensorId>& outputs = step.graph->ops[maker].outputs;
    auto& after = program.instructions[maker].after;
    after = [earlier = std::move(after), change = std::move(change), &t = exchange.tracer(),
             index = std::ranges::find(outputs, tensor) - outputs.begin()](Values& results) {
        if (earlier) earlier(results);
        Value made = results.at(index);
        results[index] = change(made);
        t.hold(made);
    };
}

void RankProgram::takePart(OpId op, int input, Shape shape) const {
    Instruction& instruction = program.instructions[op];
    instruction.lower = [inner = instruction.loweringOf(step.graph->ops[op]), input,
                         shape = std::move(shape)](Invocation& call) {
        call.inputs.at(input) = asPart(call.t, call.input(input), shape);
        return inner ? inner(call) : Values();
    };
}

void placeOnRank(Step& step, Tracer& tracer, Program& program, const Table<OpId, char>& heads) {
    checkMesh(step.setup);
    const Graph& graph = *step.graph;
    Structure structure(graph);
    if (const std::string reason = whyNotPlace(divisibilityOf(graph, structure), step.setup); !reason.empty())
        refuse("{}", reason);
    const RankProgram rank{step, program, structure, {step, tracer}};
    splitSequence(rank);
    if (step.setup.expertParallel > 1) splitExperts(rank);
    if (step.setup.tensorParallel > 1) splitTensors(rank, heads);
}

}  // namespace tidemark
