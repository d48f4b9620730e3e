package io.gradring.spark.rpc;

import io.gradring.GradringException;
import io.gradring.spark.rpc.Messages.Claim;
import io.gradring.spark.rpc.Messages.ClaimAnswer;
import io.gradring.spark.rpc.Messages.FromRank;
import io.gradring.spark.rpc.Messages.HadoopSettings;
import io.gradring.spark.rpc.Messages.Notices;
import io.gradring.spark.rpc.Messages.RendezvousEntry;
import io.gradring.spark.rpc.Messages.RendezvousResult;
import io.gradring.spark.rpc.Messages.WantsHadoopSettings;
import io.gradring.spark.rpc.Messages.WantsNotices;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.IntSupplier;
import org.apache.spark.SparkContext;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.rpc.ThreadSafeRpcEndpoint;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.PartialFunction;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/**
 * The driver's endpoint for one attempt. It relays each round of the rendezvous, and never waits:
 * it keeps one request of each executor, and answers them all when the last has come.
 */
public final class DriverEndpoint implements ThreadSafeRpcEndpoint {
  private static final Logger LOG = LoggerFactory.getLogger(DriverEndpoint.class);

  private final SparkContext context;
  private final RpcEnv rpcEnv;
  private final AttemptSpec spec;
  private final GangAssembly gang;
  private final IntSupplier notices;
  private final Consumer<FromRank> listener;
  private final DriverService service;
  private final List<RpcCallContext> waiting = new ArrayList<>();
  private final byte[][] posts;
  private int posted;
  private byte @Nullable [] hadoopSettings;

  public DriverEndpoint(
      SparkContext context,
      AttemptSpec spec,
      GangAssembly gang,
      DriverService service,
      IntSupplier notices,
      Consumer<FromRank> listener) {
    this.gang = gang;
    this.service = service;
    this.notices = notices;
    this.context = context;
    this.rpcEnv = context.env().rpcEnv();
    this.spec = spec;
    this.listener = listener;
    this.posts = new byte[spec.workers()][];
  }

  @Override
  public RpcEnv rpcEnv() {
    return rpcEnv;
  }

  @Override
  public PartialFunction<Object, BoxedUnit> receiveAndReply(RpcCallContext call) {
    return new AbstractPartialFunction<>() {
      @Override
      public boolean isDefinedAt(Object message) {
        return true;
      }

      @Override
      public BoxedUnit apply(Object message) {
        Messages.open(message, FromRank.class, spec.secret())
            .ifPresentOrElse(
                proven -> handle(proven, call),
                () -> call.sendFailure(new GradringException("Not of this run")));
        return BoxedUnit.UNIT;
      }
    };
  }

  @Override
  public void onStop() {
    waiting.forEach(call -> call.sendFailure(new GradringException("The attempt has ended")));
    gang.renew();
  }

  private void handle(FromRank message, RpcCallContext call) {
    listener.accept(message);
    if (message.body() instanceof RendezvousEntry post) {
      relay(message.rank(), post, call);
    } else if (message.body() instanceof Claim claim) {
      gang.claim(
          message.rank(),
          claim.task(),
          granted -> call.reply(Messages.seal(new ClaimAnswer(granted), spec.secret())));
    } else if (message.body() instanceof Messages.Request request) {
      byte[] answer = service.answer(message.rank(), request.bytes());
      call.reply(Messages.seal(new Messages.Reply(answer), spec.secret()));
    } else if (message.body() instanceof WantsNotices) {
      call.reply(Messages.seal(new Notices(notices.getAsInt()), spec.secret()));
    } else if (message.body() instanceof WantsHadoopSettings) {
      call.reply(hadoopSettings());
    } else {
      call.reply(new byte[0]);
    }
  }

  private byte[] hadoopSettings() {
    if (hadoopSettings == null) {
      Map<String, String> values = new HashMap<>();
      spec.settings()
          .hadoopConf(context)
          .forEach(entry -> values.put(entry.getKey(), entry.getValue()));
      hadoopSettings = Messages.seal(new HadoopSettings(values), spec.secret());
    }
    return hadoopSettings;
  }

  private void relay(int rank, RendezvousEntry post, RpcCallContext call) {
    posts[rank] = post.bytes();
    if (post.fetches()) {
      waiting.add(call);
    } else {
      call.reply(new byte[0]);
    }
    if (++posted == posts.length) {
      byte[] answer = Messages.seal(new RendezvousResult(posts), spec.secret());
      // Only sizes: a round may hold NCCL's unique id.
      LOG.debug(
          "Relayed a round of {} in {} answers of {} bytes, with {} bytes from the ranks",
          spec.endpoint(),
          waiting.size(),
          answer.length,
          Arrays.stream(posts).map(bytes -> bytes.length).toList());
      waiting.forEach(question -> question.reply(answer));
      waiting.clear();
      posted = 0;
    }
  }
}
