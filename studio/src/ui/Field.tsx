import { createContext, useContext, useId, useState, type ReactNode } from "react";

const FieldContext = createContext<{ id?: string; label?: string }>({});

/** The accessible name of a control: its own, or that of the field around it. */
export function useLabel(own?: string): { id?: string; "aria-label"?: string } {
  const { id, label } = useContext(FieldContext);
  return own === undefined ? { id, "aria-label": label } : { "aria-label": own };
}

interface Props {
  label: string;
  help?: string;
  required?: boolean;
  problems?: string[];
  /** The control sits at the end of the label's line. */
  inline?: boolean;
  children: ReactNode;
}

export function Field({ label, help, required, problems = [], inline, children }: Props) {
  const id = useId();
  const control = <FieldContext value={{ id, label }}>{children}</FieldContext>;
  return (
    <div className="field" data-invalid={problems.length > 0 || undefined}>
      <div className="field-head">
        <label htmlFor={id} data-required={required || undefined}>
          {label}
        </label>
        {inline && control}
      </div>
      {!inline && control}
      {problems.map((problem, index) => (
        <p key={index} className="field-problem">
          {problem}
        </p>
      ))}
      {help && (
        <p className="field-help">
          {help.split("`").map((part, index) => (index % 2 ? <code key={index}>{part}</code> : part))}
        </p>
      )}
    </div>
  );
}

interface SectionProps {
  title: string;
  /** Opens the section. Only the user closes it. */
  open?: boolean;
  /** How many things in it are set. */
  count?: number;
  children: ReactNode;
}

export function Section({ title, open = false, count = 0, children }: SectionProps) {
  const [isOpen, setOpen] = useState(open);
  return (
    <details className="section" open={isOpen || open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {title} {count > 0 && <span className="badge">{count}</span>}
      </summary>
      {(isOpen || open) && <div className="stack">{children}</div>}
    </details>
  );
}
