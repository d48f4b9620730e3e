package io.gradring.memory;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

class HalfFormatTest {
  @Test
  void widensAsTheFormatsDefine() {
    assertThat(HalfFormat.FLOAT16.widen((short) 0x3c00)).isEqualTo(1);
    assertThat(HalfFormat.FLOAT16.widen((short) 0xfbff)).isEqualTo(-65_504);
    assertThat(HalfFormat.FLOAT16.widen((short) 1)).isEqualTo(0x1p-24);
    assertThat(HalfFormat.FLOAT16.widen((short) 0x7c01)).isNaN();
    for (int bits = 0; bits < 1 << 16; bits++) {
      assertThat(
              Double.compare(
                  HalfFormat.BFLOAT16.widen((short) bits), Float.intBitsToFloat(bits << 16)))
          .isZero();
    }
  }

  @ParameterizedTest
  @EnumSource
  void narrowsToTheNearestAndTiesToEven(HalfFormat format) {
    short bits = 0;
    for (; Double.isFinite(format.widen((short) (bits + 1))); bits++) {
      double middle = (format.widen(bits) + format.widen((short) (bits + 1))) / 2;
      assertThat(format.narrow(Math.nextDown(middle))).isEqualTo(bits);
      assertThat(format.narrow(middle)).isEqualTo((short) (bits + bits % 2));
      assertThat(format.narrow(-Math.nextUp(middle))).isEqualTo((short) ((bits + 1) | 0x8000));
    }
    assertThat(format.widen(format.narrow(Double.MAX_VALUE))).isEqualTo(Double.POSITIVE_INFINITY);
    assertThat(format.widen(format.narrow(Double.NaN))).isNaN();
  }
}
