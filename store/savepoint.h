#pragma once

#include "store/transaction.h"

namespace detent::store {

// Lets a transaction take back what it does from here on. Left alone, that stands.
class Savepoint {
 public:
  explicit Savepoint(Transaction& transaction) : transaction_(transaction) {
    transaction_.Run("SAVEPOINT trial");
  }

  void Undo() { transaction_.Run("ROLLBACK TO trial"); }

 private:
  Transaction& transaction_;
};

}  // namespace detent::store
