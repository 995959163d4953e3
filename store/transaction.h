#pragma once

#include <string>
#include <utility>
#include <vector>

#include "store/connection.h"
#include "store/sql.h"

namespace detent::store {

// For a Later when there was nothing to ask.
template <typename T>
T Nothing() {
  return {};
}

// What `read` will make of each row.
template <typename Read>
auto Mapped(Later<Rows> rows, Read read) {
  return [rows = std::move(rows), read] { return rows().Map(read); };
}

// A transaction, rolled back unless it is committed.
class Transaction {
 public:
  Transaction(Connection& connection, Connection::Access access) : connection_(connection) {
    connection_.Begin(access);
  }
  Transaction(const Transaction&) = delete;
  Transaction& operator=(const Transaction&) = delete;
  ~Transaction() {
    if (!committed_) connection_.Rollback();
  }

  template <typename... Args>
  Later<Rows> Request(const char* sql, Args&&... args) {
    return connection_.Send(sql, Params(std::forward<Args>(args)...), Connection::Plan::kOnce);
  }

  template <typename... Args>
  Rows Run(const char* sql, Args&&... args) {
    return Request(sql, std::forward<Args>(args)...)();
  }

  // For a statement whose optional filters decide its plan.
  template <typename... Args>
  Rows RunFiltered(const char* sql, Args&&... args) {
    return connection_.Send(sql, Params(std::forward<Args>(args)...),
                            Connection::Plan::kEachTime)();
  }

  // Does not wait. The transaction fails unless the statement affects `count` rows.
  template <typename... Args>
  void Expect(size_t count, const char* sql, Args&&... args) {
    connection_.Send(sql, Params(std::forward<Args>(args)...), Connection::Plan::kOnce, count);
  }

  void Commit() {
    connection_.Commit();
    committed_ = true;
  }

 private:
  template <typename... Args>
  static std::vector<Param> Params(Args&&... args) {
    std::vector<Param> params;
    params.reserve(sizeof...(args));
    (params.push_back(ToParam(std::forward<Args>(args))), ...);
    return params;
  }

  Connection& connection_;
  bool committed_ = false;
};

// A transaction as seen from one namespace, whose name is $1 in every statement.
class Namespace {
 public:
  Namespace(Transaction& transaction, std::string name)
      : transaction_(transaction), name_(std::move(name)) {}

  template <typename... Args>
  Later<Rows> Request(const char* sql, Args&&... args) {
    return transaction_.Request(sql, name_, std::forward<Args>(args)...);
  }

  template <typename... Args>
  Rows Read(const char* sql, Args&&... args) {
    return transaction_.Run(sql, name_, std::forward<Args>(args)...);
  }

  template <typename... Args>
  Rows ReadFiltered(const char* sql, Args&&... args) {
    return transaction_.RunFiltered(sql, name_, std::forward<Args>(args)...);
  }

  // `sql` must affect or return a row if it changes anything.
  template <typename... Args>
  Rows Write(const char* sql, Args&&... args) {
    Rows rows = Read(sql, std::forward<Args>(args)...);
    changed_ = changed_ || rows.affected() > 0;
    return rows;
  }

  // For a statement that surely changes something. Does not wait.
  template <typename... Args>
  Later<Rows> Post(const char* sql, Args&&... args) {
    changed_ = true;
    return Request(sql, std::forward<Args>(args)...);
  }

  // Posts a write of exactly `count` rows that were read before. Anything else means that someone
  // changed them without the lock, and the transaction must start again.
  template <typename... Args>
  void WriteExactly(size_t count, const char* sql, Args&&... args) {
    if (count == 0) return;
    changed_ = true;
    transaction_.Expect(count, sql, name_, std::forward<Args>(args)...);
  }

  [[nodiscard]] const std::string& name() const { return name_; }
  [[nodiscard]] bool changed() const { return changed_; }
  // Whether job data is to be Java-serialized. Known once the lock is held.
  [[nodiscard]] bool serializes_data() const { return serializes_data_; }
  void set_serializes_data(bool serializes) { serializes_data_ = serializes; }
  [[nodiscard]] Transaction& transaction() const { return transaction_; }

 private:
  Transaction& transaction_;
  std::string name_;
  bool changed_ = false;
  bool serializes_data_ = false;
};

}  // namespace detent::store
