#pragma once

#include "analysis/options/option.h"

// The options for pipelines, hybrid sharding and the cluster's shape.
namespace tidemark {

SetupOption pipelineEntry();
SetupOption pipelineScheduleEntry();
SetupOption stagesPerRankEntry();
SetupOption stageLayersEntry();
SetupOption stageEntry();
SetupOption replicasEntry();
SetupOption cardsPerNodeEntry();
SetupOption networkEntry();

}  // namespace tidemark
