package io.gradring.cli.io;

import java.io.IOException;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.fs.FileSystem;
import org.apache.hadoop.fs.Path;

/** Checks where a command is to save its result. */
public final class OutputPath {
  private OutputPath() {}

  /** Call it first, so that no time is spent on a result that cannot be saved. */
  public static void checkWritable(String flag, String name, Configuration hadoop)
      throws IOException {
    Path out = new Path(name);
    FileSystem files = out.getFileSystem(hadoop);
    if (files.exists(out)) {
      throw new IOException(out + " exists already. Remove it, or give " + flag + " another name");
    }
    if (!files.mkdirs(out)) {
      throw new IOException(
          "Cannot create " + out + ". Give " + flag + " a folder that you may write to");
    }
    files.delete(out, false);
  }
}
