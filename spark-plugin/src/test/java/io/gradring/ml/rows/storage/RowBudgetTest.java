package io.gradring.ml.rows.storage;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class RowBudgetTest {
  @Test
  void fitsThatRunAtOnceShareTheHostsMemory() {
    try (RowBudget second = RowBudget.ofHost(100, 1)) {
      try (RowBudget first = RowBudget.ofHost(100, 1)) {
        assertThat(first.admit(70)).isTrue();
        assertThat(second.admit(40)).isFalse();
        assertThat(second.reserveCopy(40)).isEqualTo(30);
      }
      assertThat(second.admit(70)).isTrue();
    }
  }

  @Test
  void rowsAndTheirCopyTogetherStayWithinTheBudget() {
    try (RowBudget budget = RowBudget.exactly(100)) {
      budget.keepHalfForCopy();
      assertThat(budget.admit(50)).isTrue();
      assertThat(budget.admit(1)).isFalse();
      assertThat(budget.reserveCopy(20)).isEqualTo(20);
      assertThat(budget.reserveCopy(500)).isEqualTo(50);
    }
  }
}
