import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses topics as managed services do. The start of a topic's name chooses the rule. */
public class ManagedPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        String topic = request.topic();
        if (topic.startsWith("closed")) {
            throw new PolicyViolationException("Topics are made by the platform team.");
        }
        request.configs().forEach((key, value) -> {
            boolean small = key.equals("segment.bytes") && Long.parseLong(value) < 50 << 20;
            boolean basic = key.equals("cleanup.policy") || key.startsWith("retention.");
            if (topic.startsWith("bounded") && small || topic.startsWith("basic") && !basic) {
                throw new PolicyViolationException(key + "=" + value + " is not allowed.");
            }
        });
    }

    public void configure(Map<String, ?> configs) {}

    public void close() {}
}
