package fahao.spring;

import fahao.client.FahaoException;
import fahao.entity.EntityException;
import org.springframework.boot.diagnostics.FailureAnalysis;
import org.springframework.boot.diagnostics.FailureAnalyzer;

/** Reports why fahao stopped the application in two sentences, in place of a stack trace. */
class SetupFailureAnalyzer implements FailureAnalyzer {
    @Override
    public FailureAnalysis analyze(Throwable failure) {
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            if (cause instanceof SetupException) {
                String action = "Check the property " + ((SetupException) cause).property + ".";
                return new FailureAnalysis("fahao: " + cause.getCause().getMessage(), action, cause);
            } else if (cause instanceof EntityException) {
                String property = cause.getCause() instanceof FahaoException
                        ? SetupException.propertyFor((FahaoException) cause.getCause(), null) : null;
                return new FailureAnalysis(cause.getMessage(), property != null
                        ? "Check the property " + property + "." : "Correct that @FahaoId, or its entity.", cause);
            }
        }
        return null;
    }
}
