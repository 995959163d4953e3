#pragma once

#include "detent/v1/cluster.pb.h"
