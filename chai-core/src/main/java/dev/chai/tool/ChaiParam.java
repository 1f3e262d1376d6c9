package dev.chai.tool;

import java.lang.annotation.Documented;
import java.lang.annotation.ElementType;
import java.lang.annotation.Retention;
import java.lang.annotation.RetentionPolicy;
import java.lang.annotation.Target;

/** Describes a tool's parameter to the model, or a record component or field of a type that the model writes. */
@Documented
@Retention(RetentionPolicy.RUNTIME)
@Target({ElementType.PARAMETER, ElementType.FIELD, ElementType.METHOD})
public @interface ChaiParam {

    /** What the value means, written for the model. */
    String description() default "";

    /** The name that the model uses; by default the Java name. */
    String name() default "";

    /** Whether the model must give a value. An {@code Optional} or a {@code @Nullable} one is never required. */
    boolean required() default true;
}
