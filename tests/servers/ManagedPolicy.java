import java.util.Map;
import org.apache.kafka.common.errors.PolicyViolationException;
import org.apache.kafka.server.policy.CreateTopicPolicy;

/** Refuses what managed Kafka services refuse, for topics whose names start with "managed-". */
public class ManagedPolicy implements CreateTopicPolicy {
    public void validate(RequestMetadata request) {
        Map<String, String> settings = request.configs();
        long largest = Long.parseLong(settings.getOrDefault("max.message.bytes", "0"));
        if (request.topic().startsWith("managed-") && (settings.containsKey("segment.ms") || largest > 8 << 20)) {
            throw new PolicyViolationException("not on this plan");
        }
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
