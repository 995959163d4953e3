#pragma once

#include "detent/v1/explain.pb.h"
