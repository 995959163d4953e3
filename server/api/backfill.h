#pragma once

#include "detent/v1/backfill.pb.h"
