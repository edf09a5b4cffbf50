#include "ui/charts/module_groups.h"

#include <algorithm>
#include <map>

namespace tidemark {
namespace {

/// "layers.3.mlp" gives "layers.*.mlp".
std::string withoutNumbers(const std::string& path) {
    std::string result;
    for (std::size_t begin = 0, end = 0; begin < path.size(); begin = end + 1) {
        end = std::min(path.find('.', begin), path.size());
        const bool number = end > begin && std::min(path.find_first_not_of("0123456789", begin), path.size()) == end;
        result += (begin > 0 ? "." : "") + (number ? "*" : path.substr(begin, end - begin));
    }
    return result;
}

/// The tree of module calls with like calls merged, and below each its own operators by type.
class RoleTree {
public:
    struct Role {
        std::string path, type;
        bool isOperator = false;
        int parent = -1;
        int firstOp = 0;
        double weight = 0;
        std::vector<int> children;
    };

    explicit RoleTree(const Graph& graph) : ofOp(graph.ops.size()) {
        Table<CallId, int> ofCall(graph.calls.size(), 0);
        for (const CallId id : graph.calls.ids())
            if (const ModuleCall& call = graph.calls[id]; call.parent)
                ofCall[id] = intern({withoutNumbers(call.path), std::string(call.className()), false,
                                     ofCall[call.parent], call.ops.begin});
        for (const OpId id : graph.ops.ids()) {
            const int holder = ofCall[graph.ops[id].call];
            ofOp[id] = intern({roles[holder].path, graph.ops[id].type, true, holder, id.value});
        }
    }

    /// Splits the heaviest role for as long as it dominates and the chosen ones still hold most of what it did.
    std::vector<int> heaviest(std::size_t most) const {
        const auto ranked = [&](std::vector<int> ids) {
            std::erase_if(ids, [&](int id) { return roles[id].weight <= roles[0].weight / 1000; });
            std::ranges::stable_sort(ids, std::greater<>(), [&](int id) { return roles[id].weight; });
            ids.resize(std::min(ids.size(), most));
            return ids;
        };
        const auto weightOf = [&](const std::vector<int>& ids) {
            double sum = 0;
            for (const int id : ids) sum += roles[id].weight;
            return sum;
        };
        std::vector<int> chosen = ranked(roles[0].children);
        while (!chosen.empty() && roles[chosen[0]].weight > 0.55 * weightOf(chosen)) {
            const auto& parts = roles[chosen[0]].children;
            if (chosen.size() > 1 && std::ranges::all_of(parts, [&](int id) { return roles[id].isOperator; })) break;
            std::vector<int> split(chosen.begin() + 1, chosen.end());
            split.insert(split.end(), parts.begin(), parts.end());
            split = ranked(split);
            if (weightOf(split) < 0.75 * weightOf(chosen)) break;
            chosen = split;
        }
        std::ranges::sort(chosen, {}, [&](int id) { return roles[id].firstOp; });
        return chosen;
    }

    std::vector<Role> roles{1};
    Table<OpId, int> ofOp;

private:
    int intern(Role role) {
        const auto [entry, isNew] = ids_.try_emplace({role.parent, role.path, role.type}, roles.size());
        if (!isNew) return entry->second;
        roles[role.parent].children.push_back(entry->second);
        roles.push_back(std::move(role));
        return entry->second;
    }

    std::map<std::tuple<int, std::string, std::string>, int> ids_;
};

/// The last name in the path, or all from the name before the first number.
std::string briefName(const RoleTree::Role& role) {
    if (role.isOperator) return role.type;
    const std::size_t star = role.path.find('*');
    const std::size_t end = star == std::string::npos ? role.path.size() : std::max<std::size_t>(star, 2) - 2;
    const std::string name = role.path.substr(role.path.rfind('.', end) + 1);
    return name.ends_with('*') && !role.type.empty() ? name + ' ' + role.type : name;
}

Table<StorageId, OpId> ownersOf(const Step& step) {
    const Graph& graph = *step.graph;
    Table<TensorId, OpId> firstReader(graph.tensors.size());
    for (const OpId id : graph.ops.ids())
        for (const TensorId input : graph.ops[id].inputs)
            if (!firstReader[input]) firstReader[input] = id;
    Table<StorageId, OpId> owners(step.storages.size());
    for (const StorageId id : step.storages.ids()) {
        const Storage& storage = step.storages[id];
        if (storage.tensor && graph.tensors[storage.tensor].role != TensorRole::Intermediate)
            owners[id] = firstReader[storage.tensor];
        else if (storage.creator >= 0)
            owners[id] = step.kernels[storage.creator].op;
    }
    return owners;
}

}  // namespace

ModuleGroups::ModuleGroups(const Model& model, int most) {
    RoleTree tree(*model.step.graph);
    const Table<StorageId, OpId> owners = ownersOf(model.step);
    // What is large at the peak counts as much as what is large throughout.
    const auto runs = static_cast<double>(model.plain.live.size());
    for (const Lifetime& life : model.plain.schedule.lifetimes) {
        if (!life.storage || !owners[life.storage]) continue;
        const bool atPeak = life.first <= model.plain.peakRun && model.plain.peakRun <= life.last;
        tree.roles[tree.ofOp[owners[life.storage]]].weight +=
            static_cast<double>(life.bytes) * ((life.last - life.first + 1) / runs + (atPeak ? 1 : 0));
    }
    for (std::size_t id = tree.roles.size() - 1; id > 0; --id)
        tree.roles[tree.roles[id].parent].weight += tree.roles[id].weight;

    const std::vector<int> chosen = tree.heaviest(most);
    const int rest = static_cast<int>(chosen.size());
    std::vector<int> groups(tree.roles.size(), rest);
    for (int group = 0; group < rest; ++group) {
        const RoleTree::Role& role = tree.roles[chosen[group]];
        const auto alike = [&](int id) { return briefName(tree.roles[id]) == briefName(role); };
        names.push_back(std::ranges::count_if(chosen, alike) > 1 ? role.path + ' ' + role.type : briefName(role));
        groups[chosen[group]] = group;
    }
    for (std::size_t id = 1; id < groups.size(); ++id) groups[id] = std::min(groups[id], groups[tree.roles[id].parent]);
    for (const OpId owner : owners) groupOf.push_back(owner ? groups[tree.ofOp[owner]] : rest);
}

}  // namespace tidemark
